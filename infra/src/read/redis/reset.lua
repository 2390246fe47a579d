-- Starts emptying the store, or joins a reset in progress. Without checkpoints, no projector can write.
-- Returns the generation to pass to sweep.lua, or nil if the store is to be left as it is.
local checkpoints, ready, generation = KEYS[1], KEYS[2], KEYS[3]
local even_if_present, fresh = ARGV[1] == '1', ARGV[2]

if even_if_present then
  redis.call('DEL', checkpoints, generation)
elseif redis.call('EXISTS', checkpoints) == 1 then
  return false
end
redis.call('DEL', ready)
redis.call('SET', generation, fresh, 'NX')
return redis.call('GET', generation)
