"""A throw-away certificate authority, made with the openssl command."""

import subprocess


def make_authority(openssl, folder, *names):
    """Gives each name's TLS settings. Every certificate is for this machine's loopback address."""
    folder.mkdir(parents=True, exist_ok=True)

    def certificate(name, *options):
        subprocess.run(
            [
                *(openssl, "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"),
                *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
                *("-keyout", f"{name}.key", "-out", f"{name}.crt", *options),
            ],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        return {
            "certificate": str(folder / f"{name}.crt"),
            "key": str(folder / f"{name}.key"),
            "trusted": str(folder / "authority.crt"),
        }

    certificate("authority", "-addext", "keyUsage=critical,keyCertSign")
    signed = ("-CA", "authority.crt", "-CAkey", "authority.key")
    for_loopback = ("-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost")
    leaf = ("-addext", "basicConstraints=critical,CA:FALSE")
    return {name: certificate(name, *signed, *for_loopback, *leaf) for name in names}
