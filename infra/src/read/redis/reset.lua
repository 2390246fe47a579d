-- Begins to empty the store, or joins whoever has begun. Without checkpoints, nobody can write to it.
-- Returns the generation under which to sweep it, or nothing if it is to be left as it is.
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
