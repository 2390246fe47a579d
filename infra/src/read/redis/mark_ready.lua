-- Sets `ready` if each partition's checkpoint has reached the offset given for it.
local checkpoints, ready = redis.call('LRANGE', KEYS[1], 0, -1), KEYS[2]

for partition, goal in ipairs(ARGV) do
  local checkpoint = checkpoints[partition]
  if not checkpoint or cjson.decode(checkpoint).cursor.offset < tonumber(goal) then
    return 0
  end
end
redis.call('SET', ready, '1', 'NX')
return 1
