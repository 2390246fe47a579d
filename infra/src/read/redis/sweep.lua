-- Deletes the keys from the fourth on, unless someone else has finished this reset or begun another.
-- The last call also gives each partition its first checkpoint, and so ends the reset.
local checkpoints, generation, ours = KEYS[1], KEYS[3], ARGV[1]

if redis.call('GET', generation) ~= ours then
  return 0
end
for key = 4, #KEYS do
  redis.call('UNLINK', KEYS[key])
end
if #ARGV > 1 then
  for partition = 2, #ARGV do
    redis.call('RPUSH', checkpoints, ARGV[partition])
  end
  redis.call('APPEND', generation, '+')
end
return 1
