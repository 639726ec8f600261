# radscore's site configuration. A line that is commented out shows a default, or an example.
# Paths are relative to this file. After a change, run 'radscore check' and restart the service.

# Received objects, the ledger and the models. It holds patient data.
data_dir: data

# Receiving. To listen beyond this machine, set 'listen' and list every sender.
ae_title: RADSCORE
port: 11112
listen: 127.0.0.1
# senders:
#   - {ae_title: PACS, address: 192.0.2.10}
#   - {ae_title: CONTOURING, address: 192.0.2.0/24}

# Where reports go, by C-STORE (AET@HOST:PORT) or DICOMweb (https://...).
destinations:
  pacs: PACS@127.0.0.1:104
  # research:
  #   address: RESEARCH@192.0.2.20:2762
  #   tls: true
  #   picture: true    # the one-page Secondary Capture
  #   pdf: false       # the same page as an encapsulated PDF

# For an older PACS: enhanced or basic-text.
# sr_class: comprehensive

# Which studies go to which model. All the conditions of a route must hold; * and ? are wildcards.
# A segment that is labelled with a model's name needs no route.
# routes:
#   - model: gist-ki67
#     called_ae: GIST
#   - model: hnscc-ki67
#     headers: {StudyDescription: "*NECK*"}
#     segments: [GTV*]
#     destinations: [pacs]
#   - model: meningioma-ki67
#     calling_ae: MR1
#     contour_with: AUTOSEG@192.0.2.30:104

# The site's own rules for telling sequences apart. Training takes the same file, as --rules.
# sequences: rules.yaml

# The PACS to ask for the images when a contour comes alone. With 'move' it must know this service.
# archive:
#   address: PACS@192.0.2.10:104
#   retrieve: get

# Clinical tables that are saved in the folder are imported. A first report waits this long for
# missing values, and then goes out as imaging only.
# clinical:
#   folder: clinical
#   wait_seconds: 300

# This service's certificate and key, and the authorities that it trusts, as PEM files.
# tls:
#   certificate: radscore.crt
#   key: radscore.key
#   trusted: authorities.crt
#   listen: true       # the DICOM port speaks TLS, and senders need a trusted certificate

# The console, the REST API, /health and /metrics. Beyond this machine they need https, which uses
# the certificate above, or the address of a reverse proxy that provides it.
# web:
#   listen: 127.0.0.1
#   port: 8104
#   https: false
#   proxy: []

# A study is looked at when no image has come for the quiet period. A contour whose series, slices
# or segment are missing gets a "not scored" report after the wait.
# quiet_seconds: 3
# wait_seconds: 120

# Images are deleted this long after a study's last change.
# retention_days: 90
# Senders are turned away when the disk has only this much left.
# reserve_gb: 1

# Jobs at once (by default one for each core, up to 8), and the limits on each.
# workers: 2
# job_seconds: 900
# job_memory_gb: 8

# Scores on a Dask cluster instead.
# cluster:
#   address: tls://192.0.2.40:8786
#   certificate: radscore.crt
#   key: radscore.key
#   trusted: authorities.crt
