# The site configuration of the Compose example. Every study goes to the one model.
model: /model
data_dir: /var/lib/radscore/data

listen: 0.0.0.0
senders:
  - {ae_title: ORTHANC, address: 172.29.104.2}
destinations:
  pacs: ORTHANC@orthanc:4242
archive: ORTHANC@orthanc:4242

clinical:
  # Imaging only at once, and a new report when the values come.
  wait_seconds: 0

web:
  listen: 0.0.0.0
  port: 8104
  # The published port's connections come from the network's gateway.
  proxy: [172.29.104.1]
