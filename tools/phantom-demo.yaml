# The demo's model: small, quick to score, and with a clinical input for a study to wait for.
name: phantom-demo
description: Whether a synthetic lesion has a planted texture. It shows how radscore works, and no more.
outcome: {name: Planted outcome}
scope:
  population: Synthetic phantoms

imaging:
  steps:
    - {step: zscore}
  features:
    imageType: {Original: {}}
    setting:
      resampledPixelSpacing: [1.5, 1.5, 1.5]
      interpolator: sitkBSpline
      binCount: 32

clinical:
  - name: t_stage
    levels: [T1, T2, T3, T4]
    ordered: true
    aliases: {"1": T1, "2": T2, "3": T3, "4": T4}

training:
  selection:
    - {step: mrmr, keep: 12}
  signature:
    classifiers: {logistic: {ridge: 20}}
  fusion:
    classifiers: {logistic: {}}
