# Generates a year of daily temperatures for climate.yaml: seasons, weather, and a warming that is fastest in the north.
params: {year: 2001}
inputs:
  time: {formula: index() + 0.5, shape: [365], dims: [time]}
  lat: {formula: 5 * index() - 87.5, shape: [36], dims: [lat]}
  lon: {formula: 5 * index() + 2.5, shape: [72], dims: [lon]}
  weather: {formula: random(year) - 0.5, shape: [365, 36, 72], dims: [time, lat, lon]}
steps:
  day: {op: select, input: time, select: ":, None, None"}
  north: {op: select, input: sin(lat * pi / 180), select: ":, None"}
  # In kelvin per decade.
  warming: 0.2 + 0.4 * maximum(north, 0) ** 4 + 0.15 * (1 - north ** 2) * sin(2 * lon * pi / 180 + 3 * north)
  usual: 300 - 45 * north ** 2 - 15 * north * cos(2 * pi * day / 365)
  tas: {formula: usual + warming * (year - 2000 + day / 365) / 10 + 0.1 * weather, dtype: float32}
outputs:
  tas_${year}.nc:
    save: [tas, time, lat, lon]
    attributes:
      tas: {units: K}
      time: {units: "days since ${year}-01-01", calendar: noleap}
      lat: {units: degrees_north}
      lon: {units: degrees_east}
