"""Maps the repository's folders to packages; pyproject.toml cannot mix found and renamed ones."""

from setuptools import find_packages, setup

CODE = {"radscore": "core", "radscore_service": "service", "radscore_training": "training"}
DATA = {"radscore_models": "models", "radscore_dicom_config": "dicom_config"}

setup(
    packages=[package for root in CODE.values() for package in find_packages(root)] + list(DATA),
    package_dir={name: f"{root}/{name}" for name, root in CODE.items()} | DATA,
)
