-- Begins the scripts that keep the index, a hash that names every key that should exist. A key's value there
-- counts the times that it has been lost since it was last whole, and is negative while the key is absent.
local index = KEYS[4]

-- Returns the key's value in the index, or nothing if it is not due to exist.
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

