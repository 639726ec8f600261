# How radscore names a stack. In each list the first rule that holds decides.
# A site's rules have the same form and are tried first: see docs/dicom.md.
# Phrases match whole words in any letter case; * stands for any letters. Times are in ms.

# Pictures that are none of the weightings below, whatever else their headers say.
sequence:
  - {is: LOCALIZER, description: [locali*er*, loc, scout*, aahscout*, survey, topogram, surview, scanogram, locator, 3 plane, calibration, asset cal*]}
  - {is: PROJECTION, kind: projection}
  - {is: PROJECTION, description: [mip, minip, vrt]}
  - {is: SUBTRACTION, kind: subtraction}
  - {is: SUBTRACTION, description: [sub, subtract*]}
  - {is: SPECTRAL, modality: CT, description: [vnc, vue, virtual, kev, "*0kev", "*5kev", iodine map, z eff*]}
  - {is: MONITORING, modality: CT, description: ["*monitoring", smart prep, smartprep, tracker, test bolus, surestart]}

weighting:
  # Diffusion.
  - {is: MAP, kind: [eadc, fa, map, fatfraction]}
  - {is: MAP, description: [eadc, exponential, exp, colfa, tensor, fractional aniso*, map, "*map", fatfrac*, fat fraction], unless: [{description: [adc, adcmap]}, {kind: adc}]}
  - {is: MAP, description: fa, image_type: derived, diffusion: true}
  - {is: ADC, kind: adc}
  - {is: DWI-SYNTHETIC, kind: synthetic, diffusion: true}
  - {is: DWI-SYNTHETIC, description: [calc bval*, cdwi, synthetic dw*, synthetic b*, computed b*, computed dw*, magic dwi]}
  - {is: DWI-SYNTHETIC, description: [synth*, calc*, computed], diffusion: true, unless: [{description: adc}]}
  # Protocols are often called "DWI ADC", so the word alone does not make a map of what was acquired.
  - {is: ADC, description: [adc, dadc, adcmap, apparent diffusion], unless: [{image_type: [tracew, isotropic, isodwi]}, {image_type: original, diffusion: true}]}
  # GE's synthetic images carry ordinary b-values, and its own combined images are ORIGINAL.
  - {is: DWI-DERIVED, manufacturer: ge, image_type: processed, diffusion: true, unless: [{description: [trace, iso*]}]}
  - {is: DWI-DIRECTIONAL, directional: true}
  - {is: DWI, diffusion: true}
  - {is: DWI, image_type: [diffusion, tracew]}
  - {is: DWI, sequence_name: "*ep_b*"}
  - {is: DWI, description: [dwi*, edwi, dti*, diff, diffusion, trace, tracew, resolve]}

  # Other images of one acquisition.
  - {is: PHASE, kind: [phase, imaginary]}
  - {is: REAL, kind: real}
  - {is: DIXON-FAT, kind: fat}
  - {is: DIXON-FAT, description: [dixon f, dixon * f, dixon * * f, dixon * * * f, fat only, "fat *lava*", "fat ax* *lava*"]}
  - {is: DIXON-FAT, manufacturer: ge, description: fat, scan_options: [flex*, ideal*], unless: [{description: [fat sat*, fat supp*]}]}
  - {is: DIXON-OPPOSED, kind: opposedphase}
  - {is: DIXON-OPPOSED, description: [opp, opposed, outphase, out phase, out of phase, oop], unless: [{description: [in, inphase]}]}
  - {is: IN-AND-OPPOSED, description: [in opp, in out, dual echo, dualecho], technique: gr}
  - {is: SWI, description: [swi*, swan, venobold, fsbb]}
  - {is: ANGIOGRAM, description: [tof*, mra, mrv, angio*, mrcp]}
  - {is: BALANCED, description: [trufi*, truefisp, fiesta*, bffe, btfe, ciss, ssfp]}
  - {is: BALANCED, sequence_name: ["*tfi2d*", "*tfi3d*", "*ci3d*", fiesta*]}
  - {is: EPI, technique: ep, unless: [{description: [t1*, t2*, flair]}]}
  - {is: EPI, description: [bold, fmri, dsc, asl, pcasl, perf*]}

  # One of several passes over the same slices: which has contrast, the series cannot say.
  - {is: DYNAMIC, phase: {min: 1}, unless: [{seconds_after_bolus: {min: -3600}}]}
  - {is: DYNAMIC, description: [dce, dyn, dynamic*, twist, disco], unless: [{seconds_after_bolus: {min: -3600}}]}

  # Acquisition parameters outrank descriptions, which are typed by hand.
  - {is: DIR, description: dir}
  - {is: FLAIR, ti: {min: 1500, max: 3200}, te: {min: 70}}
  - {is: STIR, ti: {min: 100, max: 300}, tr: {min: 1500}, unless: [{scan_options: &fat_options [fs, sfs, fsa, fsl, fss, we]}, {description: [spair, spir, special, aspir]}, {diffusion: true}]}
  - {is: T1, ti: {min: 400, max: 1400}, te: {max: 40}}
  - {is: T2STAR, technique: gr, te: {min: 12}, unless: [{technique: se}, {flip_angle: {min: 45}}]}
  - {is: T1, technique: se, tr: {max: 900}, te: {max: 30}}
  - {is: T2, technique: se, tr: {min: 1000}, te: {min: 60}, unless: &inverted [{ti: {min: 400}}, {description: ["*flair*", dark fluid, da fl, "*stir*", tirm]}]}
  - {is: T2, tr: {min: 1500}, te: {min: 70}, unless: *inverted}
  - {is: PD, technique: se, tr: {min: 1500}, te: {max: 40}, unless: *inverted}
  - {is: T1, sequence_name: ["*tfl3d*", efgre3d*, t1tfe, t1ffe], te: {max: 8}}
  - {is: T1, technique: gr, tr: {max: 300}, te: {max: 8}, flip_angle: {min: 8}, description: ["*t1*", "*vibe*", lava*, "*thrive", "*spgr*", mdixon*, flash, quick 3d]}

  # Descriptions, where no parameter contradicts them.
  - {is: T1, description: [t1* flair, t1flair, flair t1*, t1 tirm], unless: [{te: {min: 45}}]}
  - {is: FLAIR, description: ["*flair*", dark fluid, da fl], unless: [{te: {max: 45}}]}
  - {is: STIR, description: ["*stir*", tirm], unless: [{ti: {min: 400}}]}
  - {is: T2STAR, description: [t2star, t2 star, t2* gre, t2* ffe, t2 fl2d, hemo, medic, merge]}
  - {is: T1, description: &t1 [t1, t1w*, t1c*, t1fs*, t1se, t1tse, t1fse, t1gd, t1post, t1pre, st1w, et1w, 3dt1*, axt1*, mprage, mp rage, bravo, "*spgr", vibe, lava, "*thrive"], unless: [{te: {min: 45}}, {description: &t2 [t2, t2w*, t2fs*, t2tse, t2fse, st2w, et2w, 3dt2*, axt2*, haste, ssfse]}]}
  - {is: T2, description: *t2, unless: [{te: {max: 45}}, {tr: {max: 500}}, {description: *t1}, {ti: {min: 400}}]}
  - {is: PD, description: [pd, pdw*, pdfs], unless: [{te: {min: 60}}, {tr: {max: 1000}}, {description: *t2}]}

fat_suppressed:
  - {is: true, kind: water}
  - {is: false, kind: inphase}
  - {is: true, scan_options: *fat_options}
  - {is: false, description: [no fs, non fs, nofs, nonfs, nfs, wo fs, w o fs, without fs, no fat*, non fat*, without fat*]}
  - {is: true, description: [fs, t1fs*, t2fs*, t1cfs, pdfs, fatsat, fat sat*, fat supp*, spair, spir, aspir, special, chess, water, dixon w, dixon * w, dixon * * w, dixon * * * w, "*thrive"]}

contrast:
  - {is: false, seconds_after_bolus: {min: -3600, max: -1}}
  # Some scanners copy the agent into every series, so the series' own name comes first.
  - {is: unknown, description: [pre post, pre + post, pre and post, w wo, wo w, w w o, with and without, without and with]}
  - is: false
    description: [pre, precon*, pregad*, pregd, t1pre, plain, native, nativ, unenhanced, non con*, noncon*, non enh*, nonenh*, no contrast, without contrast, wo contrast, w o contrast, without iv, ohne km, c-, ncct]
    unless: [{description: [pre op*, pre treat*, pre rt, pre surg*, pre scan, pre sat*]}]
  - {is: false, description: [wo, w o], unless: [{description: [wo fs, w o fs, wo fat*, w o fat*]}]}
  - is: true
    description: [postcon*, post con*, postgad*, postgd, t1post, t1c, t1ce, t1cfs, t1gd, gd, gad, gado*, ce, cect, + c, c +, + k*, km, with contrast, w contrast, contrast enhanced, arterial, venous, portal]
  - {is: true, description: post, unless: [{description: [post op*, post treat*, post rt, post surg*, post proc*, post fossa, ant post]}]}
  - {is: false, contrast_agent: [none, "no", without, native, plain]}
  - {is: unknown, contrast_route: oral, unless: [{contrast_route: [iv, intravenous]}]}
  - {is: unknown, contrast_agent: [oral, barium, water, gastrografin], unless: [{contrast_agent: iv}, {contrast_route: [iv, intravenous]}]}
  - {is: true, contrast_agent: "*", unless: [{contrast_agent: ["0", n a, unknown, anonym*, removed]}]}

ct_phase:
  - {is: ARTERIAL, description: &arterial [arterial*, arteriell*, art], unless: [{description: &venous [venous, venös*, venoes*, ven, portal*, porto*, pv, pvp]}, {description: &delayed [delay*, equilibrium, excretory]}, &repeated {phase: {min: 1}}]}
  - {is: VENOUS, description: *venous, unless: [{description: *arterial}, {description: *delayed}, *repeated]}
  - {is: DELAYED, description: *delayed, unless: [{description: *arterial}, {description: *venous}, {description: ["*0s", "*5s", s, sec*]}, *repeated]}
  - {is: ARTERIAL, seconds_after_bolus: {min: 15, max: 45}}
  - {is: VENOUS, seconds_after_bolus: {min: 55, max: 100}}
  - {is: DELAYED, seconds_after_bolus: {min: 150, max: 1200}}
  - {is: MULTIPHASE, phase: {min: 1}}
