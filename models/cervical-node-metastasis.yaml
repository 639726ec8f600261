# "Chosen" marks a value that the paper does not give. docs/training.md lists the departures.
name: cervical-node-metastasis
description: Pelvic lymph node metastasis in cervical cancer, from MRI before surgery.
outcome: {name: Pelvic node metastasis, positive: metastasis, negative: no metastasis}
scope:
  population: Untreated cervical cancer before surgery
  modality: MR

imaging:
  images:
    t2: {sequence: T2, plane: axial}  # plane chosen
    spair: {sequence: T2FS, plane: axial}
    adc: {sequence: ADC}
  regions:
    tumour: {drawn_on: t2}
  features:  # 851 for each image
    imageType: {Original: {}, Wavelet: {}}
    setting: {binWidth: 25}  # chosen

clinical:
  - name: differentiation
    levels: [poor, moderate, well]
    ordered: true
  # The stage before surgery, without the nodes. Stage IIIC is the outcome itself, and is refused.
  - name: figo_stage
    levels: [I, II, III]
    ordered: true
    aliases: {IA: I, IA1: I, IA2: I, IB: I, IB1: I, IB2: I, IB3: I,
              IIA: II, IIA1: II, IIA2: II, IIB: II, IIIA: III, IIIB: III}

training:
  split: {method: date, validation_share: 0.3}
  selection:
    - {step: icc, above: 0.9}
    - {step: variance, above: 0.8}
    - {step: anova, p_below: 0.05}
    - {step: lasso, folds: 10, penalty: min}  # chosen
  signature:
    classifiers: {lasso: {}}
  fusion:
    classifiers: {logistic: {}}
  compare: [images]
