-- Returns, for each key from the fifth on, how often it has been lost since it was last complete.
local found = {}
for key = 5, #KEYS do
  found[key - 4] = math.abs(note_loss(KEYS[key], redis.call('EXISTS', KEYS[key]) == 1) or 0)
end
return found
