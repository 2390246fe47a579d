-- Marks the keys from the fifth on as refilled, except any that was lost again since its count in ARGV was read.
for key = 5, #KEYS do
  local losses = tonumber(redis.call('HGET', index, KEYS[key]))
  if losses and math.abs(losses) == tonumber(ARGV[key - 4]) then
    note_state(KEYS[key], 0, losses > 0)
  end
end
