# radscore beside an Orthanc PACS. Their ports are published to this machine only.
name: radscore

services:
  radscore:
    build: ../..
    restart: unless-stopped
    ports:
      - 127.0.0.1:8104:8104
    volumes:
      - ./site.yaml:/etc/radscore/site.yaml:ro
      - ${MODEL:-../../models/phantom-demo/1}:/model:ro
      - radscore:/var/lib/radscore
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    networks:
      dicom: {ipv4_address: 172.29.104.3}

  orthanc:
    image: orthancteam/orthanc:25.10.0
    restart: unless-stopped
    environment:
      PACS_PASSWORD: ${PACS_PASSWORD:?put it in the file .env}
    ports:
      - 127.0.0.1:4242:4242
      - 127.0.0.1:8042:8042
    volumes:
      - ./orthanc.json:/etc/orthanc/orthanc.json:ro
      - ./forward.lua:/etc/orthanc/forward.lua:ro
      - orthanc:/var/lib/orthanc/db
    networks:
      dicom: {ipv4_address: 172.29.104.2}

# Fixed addresses, since radscore knows its senders by theirs.
networks:
  dicom:
    ipam:
      config:
        - {subnet: 172.29.104.0/24, gateway: 172.29.104.1}

volumes:
  radscore:
  orthanc:
