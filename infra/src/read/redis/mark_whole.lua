-- Notes that the keys from the fifth on have been refilled, unless one has been lost more often than is given for it.
for key = 5, #KEYS do
  local losses = tonumber(redis.call('HGET', index, KEYS[key]))
  if losses and math.abs(losses) == tonumber(ARGV[key - 4]) then
    note_state(KEYS[key], 0, losses > 0)
  end
end
