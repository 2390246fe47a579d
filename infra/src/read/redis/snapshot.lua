-- Returns the checkpoints and, for each key that matches a pattern, its name, its type, and its members
-- and their values in turn.
local function valueless(members)
  local items = {}
  for place, member in ipairs(members) do
    items[2 * place - 1], items[2 * place] = member, ''
  end
  return items
end

local read = {
  string = function(key) return { '', redis.call('GET', key) } end,
  hash = function(key) return redis.call('HGETALL', key) end,
  list = function(key) return valueless(redis.call('LRANGE', key, 0, -1)) end,
  set = function(key) return valueless(redis.call('SMEMBERS', key)) end,
  zset = function(key) return redis.call('ZRANGE', key, 0, -1, 'WITHSCORES') end,
}

local keys, seen = {}, {}
for _, pattern in ipairs(ARGV) do
  for _, key in ipairs(redis.call('KEYS', pattern)) do
    if not seen[key] then
      local shape = redis.call('TYPE', key).ok
      seen[key], keys[#keys + 1] = true, { key, shape, read[shape] and read[shape](key) or {} }
    end
  end
end
return { redis.call('LRANGE', KEYS[1], 0, -1), keys }
