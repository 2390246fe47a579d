-- Deletes our keys, and no others, and puts each partition's checkpoint at the start of the log.
local checkpoints, ready = KEYS[1], KEYS[2]
local even_if_present, partitions, start = ARGV[1] == '1', tonumber(ARGV[2]), ARGV[3]

if not even_if_present and redis.call('EXISTS', checkpoints) == 1 then
  return
end
redis.call('DEL', checkpoints, ready)
for pattern = 4, #ARGV do
  for _, key in ipairs(redis.call('KEYS', ARGV[pattern])) do
    redis.call('UNLINK', key)
  end
end
for _ = 1, partitions do
  redis.call('RPUSH', checkpoints, start)
end
