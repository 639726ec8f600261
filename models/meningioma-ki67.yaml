# "Chosen" marks a value that the paper does not give. docs/training.md lists the departures.
name: meningioma-ki67
description: Ki-67 of 5% or more in WHO grade I meningioma, from seven MR sequences.
outcome: {name: Ki-67 of 5% or more, positive: high, negative: low}
scope:
  population: WHO grade I meningioma before surgery
  modality: MR

imaging:
  images:
    t1c: {sequence: T1C}
    t1: {sequence: T1}
    t2: {sequence: T2}
    flair: {sequence: FLAIR}
    b0: {sequence: DWI, b_value: 0}
    b1000: {sequence: DWI, b_value: 1000}
    adc: {sequence: ADC}
  regions:
    tumour:
      segments: [tumour, tumor, "enhancing tumo*r", meningioma, gtv, "*lesion"]
      drawn_on: t1c
    oedema:
      segments: ["*edema*"]
      drawn_on: flair
      optional: true
  steps:
    - {step: register, to: t1c}
    - {step: resample, spacing_mm: 1, interpolator: bspline}  # interpolator chosen
    - {step: n4}
    - {step: clip, percentiles: [0.5, 99.5], scale_to: [0, 255]}  # percentiles chosen
  features:  # the paper's families; their settings are chosen
    imageType:
      Original: {}
      LBP2D: {featureClass: {firstorder: []}}
      Gabor: {gaborWavelengths: [4.0], gaborAngles: 4, featureClass: {firstorder: [Mean, Variance, Skewness, Kurtosis]}}
      CoLlAGe: {featureClass: {firstorder: [Mean, Variance]}}
    featureClass:
      shape: []
      morphology: []
      firstorder: []
      histogram: []
      glcm: []
      glrlm: []
      glszm: []
      ngtdm: []
    setting: {binCount: 16}

training:
  split: {method: random, validation_share: 0.25}
  selection:
    - {step: lasso, folds: 10, penalty: min}
  signature:
    folds: 10
    tuning_folds: 3
    search: bayesian
    trials: 15  # chosen
    classifiers:
      svm: {kernel: linear, c: {low: 0.001, high: 10}}  # range chosen
    final: steadiest-fold
  subgroups: [skull_base]
