-- Deletes the keys from the fifth on, unless someone else has finished this reset or begun another.
-- The last call also gives each partition its first checkpoint, and so ends the reset.
local checkpoints, generation, index, ours = KEYS[1], KEYS[3], KEYS[4], ARGV[1]

if redis.call('GET', generation) ~= ours then
  return 0
end
for key = 5, #KEYS do
  redis.call('UNLINK', KEYS[key])
end
if #ARGV > 1 then
  for partition = 2, #ARGV do
    redis.call('RPUSH', checkpoints, ARGV[partition])
  end
  -- An index that lacks the empty name has itself been evicted.
  redis.call('UNLINK', index)
  redis.call('HSET', index, '', 0)
  redis.call('APPEND', generation, '+')
end
return 1
