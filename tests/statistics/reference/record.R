# Records R's answers, and the seeded data behind them, in r.json. Run it in this folder:
#   apt-get install r-cran-{proc,psych,mass,rms,hmisc,performance,brglm2,jsonlite}
#   Rscript record.R
suppressMessages({library(pROC); library(rms); library(brglm2)})
set.seed(20240131)
# glm takes the covariance from the step before its last, so start again from its answer.
converged <- function(formula, d) {
  first <- glm(formula, binomial, d, epsilon = 1e-14)
  glm(formula, binomial, d, start = coef(first))
}
out <- list()
used <- c("base", "pROC", "psych", "MASS", "rms", "Hmisc", "performance", "brglm2")
out$versions <- sapply(used, function(name) format(packageVersion(name)), simplify = FALSE)

cohort <- function(n) {
  rad <- round(rnorm(n), 3)
  d <- data.frame(
    rad = rad, volume = round(exp(9 + rnorm(n, 0.3 * rad, 0.6))),
    stage = factor(sample(0:2, n, TRUE)), twin = round(rad + rnorm(n, 0, 0.5), 3),
    sex = rbinom(n, 1, 0.5), noise = round(rnorm(n, 60, 10)))
  d$y <- rbinom(n, 1, plogis(-1.4 + 1.1 * rad + 4e-5 * d$volume + 0.7 * (d$stage == 2)))
  d
}
design <- function(d) unname(model.matrix(y ~ ., d)[, -1])
d <- cohort(160)
full <- converged(y ~ ., d)
new <- round(unname(fitted(full)), 6)
old <- round(unname(fitted(glm(y ~ volume + stage + sex, binomial, d))), 2)  # with ties
out$data <- list(x = design(d), y = d$y, new = new, old = old)

curve <- function(score) roc(d$y, score, levels = 0:1, direction = "<")
out$roc <- lapply(list(new = new, old = old, inverted = -new), function(score) {
  all <- coords(curve(score), "all")
  list(interval = as.numeric(ci.auc(curve(score), method = "delong")),
       thresholds = head(all$threshold[-1], -1),
       sensitivities = all$sensitivity, specificities = all$specificity)
})
out$youden <- lapply(list(new = new, old = old), function(s) I(coords(curve(s), "best")$threshold))
test <- roc.test(curve(new), curve(old), method = "delong")
out$delong <- list(p = test$p.value, interval = as.numeric(test$conf.int))
counts <- rbind(c(18, 22), c(55, 64), c(0, 9), c(9, 9), c(1, 200))
out$exact <- cbind(counts, t(apply(counts, 1, function(k) binom.test(k[1], k[2])$conf.int)))

truth <- matrix(rnorm(30 * 6), 30)
reading <- function(bias)
  round(truth + bias + sweep(matrix(rnorm(30 * 6), 30), 2, c(.05, .2, .5, 1, 3, 9), "*"), 3)
readings <- lapply(c(0, 0.4, -0.2), reading)
icc <- function(readers) sapply(1:6, function(feature)
  psych::ICC(sapply(readings[1:readers], function(r) r[, feature]), lmer = FALSE)$results$ICC[2])
out$icc <- list(readings = readings, two = icc(2), three = icc(3))

out$logistic <- list(
  coefficients = unname(coef(full)), covariance = unname(vcov(full)), aic = AIC(full),
  p = unname(coef(summary(full))[-1, 4]),
  odds = unname(exp(cbind(coef(full), confint.default(full)))[-1, ]), vif = unname(rms::vif(full)))
out$univariable <- unname(sapply(names(d)[1:6], function(name) {
  fit <- converged(reformulate(name, "y"), d)
  if (name == "stage") anova(fit, test = "Chisq")[2, 5] else coef(summary(fit))[2, 4]
}))
separated <- data.frame(rad = d$rad, marker = as.numeric(d$y == 1 & d$sex == 1), y = d$y)
firth <- glm(y ~ ., binomial, separated, method = "brglmFit", type = "AS_mean",
             epsilon = 1e-12, maxit = 1000)
out$firth <- list(coefficients = unname(coef(firth)), covariance = unname(vcov(firth)))

out$stepwise <- lapply(1:12, function(index) {
  s <- cohort(60)
  if (index == 12) s$twin <- 2 * s$rad  # a redundant term
  whole <- glm(y ~ ., binomial, s)
  kept <- function(fit, ...) I(sort(match(
    labels(terms(MASS::stepAIC(fit, trace = 0, ...))), names(s))) - 1)
  list(x = design(s), y = s$y,
       backward = kept(whole, direction = "backward"), both = kept(whole, direction = "both"),
       forward = kept(glm(y ~ 1, binomial, s), direction = "forward", scope = formula(whole)),
       keeping_noise = kept(whole, direction = "backward", scope = list(lower = ~noise)))
})

tests <- function(rows) list(
  anova = apply(design(d)[rows, ], 2, function(v) anova(lm(v ~ d$y[rows]))[1, 5]),
  mann_whitney = apply(design(d)[rows, ], 2, function(v)
    suppressWarnings(wilcox.test(v ~ d$y[rows])$p.value)))
out$features <- list(all = tests(1:160), first_30 = tests(1:30),
                     spearman = cor(design(d), method = "spearman"))
out$welch <- t.test(noise ~ y, d)$p.value
out$shapiro <- c(shapiro.test(d$rad)$p.value, shapiro.test(d$volume)$p.value)
out$counts <- lapply(
  list(rbind(c(15, 7), c(23, 41)), rbind(c(20, 15, 9), c(12, 25, 30)), rbind(c(1, 9), c(7, 4)),
       rbind(c(3, 3), c(3, 3)), rbind(c(2, 8, 1, 5), c(9, 3, 2, 14)),
       rbind(c(9, 2, 7, 1, 12, 3, 8, 5), c(4, 9, 6, 3, 5, 11, 9, 2))),
  function(table) list(
    table = table, chi_squared = suppressWarnings(chisq.test(table)$p.value),
    fisher = fisher.test(table, workspace = 2e7)$p.value))

hosmer <- performance::performance_hosmer(full)
out$hosmer_lemeshow <- list(statistic = hosmer$chisq, degrees = hosmer$df, p = hosmer$p.value)
# ResourceSelection is not packaged, so its rule for tied risks is spelt out in base R.
tied <- pmax(round(new, 1), 0.05) * 0.9
group <- cut(tied, unique(quantile(tied, 0:10 / 10)), include.lowest = TRUE)
expected <- rowsum(cbind(tied, 1 - tied), group)
chi <- sum((rowsum(cbind(d$y, 1 - d$y), group) - expected)^2 / expected)
out$hosmer_lemeshow_tied <- list(
  risks = tied, statistic = chi, degrees = nrow(expected),
  p = pchisq(chi, nrow(expected), lower.tail = FALSE))
out$val_prob <- as.list(val.prob(new^1.5, d$y, pl = FALSE)[c("Intercept", "Slope", "Brier")])
out$lowess <- lapply(list(new = new, old = old, tied = tied), function(p) lowess(p, d$y, iter = 0))

options(datadist = datadist(d))
fit <- lrm(y ~ rad + volume + stage, d, x = TRUE, y = TRUE, eps = 1e-10)
set.seed(1); samples <- t(replicate(20, sample(160, replace = TRUE)))
set.seed(1); calibration <- calibrate(fit, B = 20)
out$calibrate <- list(
  samples = samples - 1, predicted = calibration[, "predy"],
  apparent = calibration[, "calibrated.orig"], corrected = calibration[, "calibrated.corrected"])
marks <- list(rad = -2:2, volume = c(0, 2e4, 4e4), risks = c(0.1, 0.5, 0.9))
chart <- nomogram(fit, rad = marks$rad, volume = marks$volume, fun = plogis, fun.at = marks$risks)
out$nomogram <- list(
  marks = marks, points = unname(lapply(chart[1:3], function(axis) unname(axis$points))),
  totals = chart[[length(chart)]]$x)

# PredictABEL is not packaged. Its reclassification() reports these calls of Hmisc::improveProb.
gain <- function(r, name) unlist(r[paste0(c("", "se."), name)], use.names = FALSE)
category <- function(p)
  as.numeric(cut(p, c(0, 0.3, 0.6, 1), include.lowest = TRUE, right = FALSE)) / 3
out$reclassification <- list(
  continuous = gain(improveProb(old, new, d$y), "nri"), idi = gain(improveProb(old, new, d$y), "idi"),
  categorical = gain(improveProb(category(old), category(new), d$y), "nri"))

jsonlite::write_json(out, "r.json", digits = NA, auto_unbox = TRUE, na = "null")
