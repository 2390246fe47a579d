-- Returns, for each key from the fifth on, its type, and its members and their values in turn.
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

local found = {}
for key = 5, #KEYS do
  local shape = redis.call('TYPE', KEYS[key]).ok
  found[key - 4] = { shape, read[shape] and read[shape](KEYS[key]) or {} }
end
return found
