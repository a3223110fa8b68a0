# Takes yearly files of a model's daily field to its monthly climatology, its anomalies, their mean over the globe, and
# their trend at each place. The files may count their time from different dates, in any calendar.
params:
  files: tas_*.nc
  variable: tas
  per_day: 1   # units of the files' time in a day: 24 if they count hours
inputs:
  field: {file: "${files}", dataset: "${variable}", join: time}
steps:
  date: {op: calendar, input: field}
  by_month: {op: mean, input: field, axes: [time], by: date.month, groups: 13}   # months count from 1, so 0 is empty
  climatology: {op: select, input: by_month, select: "1:"}
  usual: {op: take, input: by_month, indices: date.month}
  anomaly: field - usual
  global_anomaly: {op: mean, input: anomaly, axes: [lat, lon], weights: "cos(coordinate(field, lat) * pi / 180)"}
  # The least-squares slope against the decades from the middle of the record.
  days: coordinate(field, time) / per_day
  decades: {formula: (days - mean(days)) / 3652.5, dtype: float32}
  trend: mean(anomaly * decades, axis=time) / mean(decades ** 2)
outputs:
  climate.nc:
    save: [climatology, anomaly, global_anomaly, trend]
    attributes:
      trend: {long_name: change in a decade}
