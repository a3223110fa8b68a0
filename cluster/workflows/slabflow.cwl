# Runs a job on one file, under MPI. The job reads ${scan}, and each of its outputs becomes a result.
#
#   cwltool --enable-ext --mpi-config-file mpi.yaml slabflow.cwl --job smooth.yaml --scan scan.h5 --ranks 4
cwlVersion: v1.2
class: CommandLineTool
$namespaces:
  cwltool: http://commonwl.org/cwltool#
requirements:
  cwltool:MPIRequirement:
    processes: $(inputs.ranks)

baseCommand: [slabflow, run, --json, --output-dir=results]
arguments: [--set, scan=$(inputs.scan.path)]
inputs:
  job:
    type: File
    inputBinding: {position: 2}
  scan: File
  ranks: {type: int, default: 1}
  settings:
    doc: Further params, each as NAME=VALUE.
    type: {type: array, items: string, inputBinding: {prefix: --set}}
    default: []
    inputBinding: {position: 1}
  backend:
    doc: auto, cuda or cpu.
    type: string?
    inputBinding: {prefix: --backend}
  memory:
    doc: For each rank, such as 8G.
    type: string?
    inputBinding: {prefix: --memory}

stdout: report.json
outputs:
  results:
    type: File[]
    outputBinding: {glob: results/*}
  report:
    doc: The scalar results, checksums and times.
    type: stdout
