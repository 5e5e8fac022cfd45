-- Sends the raw HTTP request in the file named by the argument, and prints the result as JSON.
local raw

function init(arguments)
  raw = io.open(arguments[1], "rb"):read("*a")
end

function request()
  return raw
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "refused": %d, "broken": %d, "median": %d}',
    summary.requests, summary.duration / 1e6, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout, latency:percentile(50)))
end
