-- Writes one batch. A script is never rolled back, so the checkpoint is compared first and moved last,
-- and every write between can be repeated.
local checkpoints, partition, old, new = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

if redis.call('LINDEX', checkpoints, partition) ~= old then
  return 0
end

local unsorted, losses = {}, {}
local shapes = {
  string = {
    put = function(key, _, value) redis.call('SET', key, value) end,
    remove = function(key) redis.call('DEL', key) end,
  },
  hash = {
    put = function(key, member, value) redis.call('HSET', key, member, value) end,
    remove = function(key, member) redis.call('HDEL', key, member) end,
  },
  list = {
    put = function(key, member)
      if not redis.call('LPOS', key, member) then
        redis.call('RPUSH', key, member)
        unsorted[key] = true
      end
    end,
    remove = function(key, member) redis.call('LREM', key, 0, member) end,
  },
  set = {
    put = function(key, member) redis.call('SADD', key, member) end,
    remove = function(key, member) redis.call('SREM', key, member) end,
  },
  zset = {
    put = function(key, member, score) redis.call('ZADD', key, score, member) end,
    remove = function(key, member) redis.call('ZREM', key, member) end,
  },
}

-- Each change has a key, from the fifth on, and four arguments, from the fourth on. Removing no
-- member in particular removes the whole key.
for change = 1, #KEYS - 4 do
  local key, shape, action, member, value = KEYS[4 + change], unpack(ARGV, 4 * change, 4 * change + 3)
  -- One key given another type by hand must not stop all the others.
  local is_mistyped = redis.call('TYPE', key).ok ~= shape
  -- Before the write, after which a key that was evicted would exist again, with only its newest members.
  losses[key] = losses[key] or math.abs(note_loss(key, not is_mistyped) or 0)
  if is_mistyped or action == 'remove' and member == '' then
    redis.call('UNLINK', key)
  end
  shapes[shape][action](key, member, value)
end
for key in pairs(unsorted) do
  -- With STORE, SORT compares bytes and ignores the server's locale.
  redis.call('SORT', key, 'ALPHA', 'STORE', key)
end
for key, count in pairs(losses) do
  note_state(key, count, redis.call('EXISTS', key) == 1)
end

redis.call('LSET', checkpoints, partition, new)
return 1
