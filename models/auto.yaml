name: auto

imaging:
  # One image, the one that the lesion was drawn on.
  steps:
    - {step: zscore, only_on: MR}
  features:
    imageType: {Original: {}, Wavelet: {}}
    setting:
      resampledPixelSpacing: [1.5, 1.5, 1.5]
      interpolator: sitkBSpline
      # A fixed count suits any modality's units, and filtered images too.
      binCount: 32

training:
  # Small cohorts cannot spare a test set.
  split: {method: cross-validation, folds: 5}
  selection:
    - {step: icc, above: 0.75}
  signature:
    classifiers: {blend: {}}
  any_clinical: true
  fusion:
    classifiers: {logistic: {ridge: 2}}
