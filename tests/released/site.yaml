# Every setting, each away from its default. Nothing connects to these peers.
model: bundle
data_dir: data
ae_title: SCORER
listen: 0.0.0.0
port: 2762
senders:
  - {ae_title: SCANNER, address: 127.0.0.1}
  - {ae_title: PACS, address: 198.51.100.0/24}
tls: {certificate: own.crt, key: own.key, trusted: authorities.crt, listen: false}
routes:
  - model: phantom-demo
    called_ae: PHANTOM
    calling_ae: [SCANNER, "MR?"]
    headers: {StudyDescription: "*phantom*"}
    segments: [Phantom*]
    destinations: [pacs, research]
  - {model: another, called_ae: [ANOTHER], contour_with: "CONTOURS@contours.example:104"}
destinations:
  pacs: PACS@pacs.example:104
  research: {ae_title: RESEARCH, host: research.example, port: 2762, tls: true, picture: false, pdf: true}
  by-password: {address: "https://web.example/dicom-web", username: scorer, password: made-up}
  by-token: {address: "https://web.example/other", token: made-up-too, picture: false, pdf: true}
sr_class: enhanced
archive: {address: "PACS@pacs.example:2762", tls: true, retrieve: move}
clinical: {folder: clinical, wait_seconds: 600}
sequences: rules.yaml
web: {listen: 0.0.0.0, port: 8443, https: true, proxy: [198.51.100.7]}
quiet_seconds: 0.1
wait_seconds: 240
retention_days: 36500
reserve_gb: 0.001
workers: 1
job_seconds: 600
job_memory_gb: 8
cluster: {address: "tls://cluster.example:8786", certificate: own.crt, key: own.key, trusted: cluster.crt}
