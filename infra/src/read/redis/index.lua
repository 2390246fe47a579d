-- The prelude of the scripts that maintain the index, a hash that names every key that should exist. A key's value
-- there counts the times that it has been lost since it was last complete, and is negative while the key is absent.
local index = KEYS[4]

-- Records a loss if the key is absent. Returns its value in the index, or nil if it is not meant to exist.
local function note_loss(key, is_present)
  local losses = tonumber(redis.call('HGET', index, key))
  if losses and losses >= 0 and not is_present then
    losses = -(losses + 1)
    redis.call('HSET', index, key, losses)
  end
  return losses
end

local function note_state(key, losses, is_present)
  if is_present then
    redis.call('HSET', index, key, losses)
  elseif losses > 0 then
    redis.call('HSET', index, key, -losses)
  else
    redis.call('HDEL', index, key)
  end
end

