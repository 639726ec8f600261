# Records R's answers for test_against_r.py, with the made-up inputs that gave them.
# Needs glmnet and sva (Debian: r-cran-glmnet, r-bioc-sva). Run it in this folder: Rscript record.R
suppressPackageStartupMessages({library(glmnet); library(sva)})
set.seed(1)

json <- function(x) {
  if (is.list(x)) return(paste0("{", paste0('"', names(x), '": ', sapply(x, json), collapse = ",\n"), "}"))
  if (is.matrix(x)) return(paste0("[", paste(apply(x, 1, json), collapse = ","), "]"))
  if (is.character(x)) return(paste0('"', x, '"'))
  paste0("[", paste(signif(x, 10), collapse = ","), "]")
}

lasso <- function(n, p) {
  x <- round((matrix(rnorm(n * p), n) + rnorm(n)) %*% diag(rep_len(c(1, 10, 100), p)), 2)
  y <- rbinom(n, 1, plogis(-0.6 + drop(scale(x[, 1:4]) %*% c(2, -1.5, 1, 0.5))))
  folds <- sample(rep_len(1:10, n))
  penalties <- glmnet(x, y, family = "binomial")$lambda
  cv <- cv.glmnet(x, y, family = "binomial", foldid = folds, lambda = penalties, thresh = 1e-14)
  list(x = x, y = y, folds = folds, penalties = cv$lambda, loss = cv$cvm, loss_error = cv$cvsd,
       min = cv$lambda.min, "1se" = cv$lambda.1se,
       at_min = as.numeric(coef(cv, s = "lambda.min")), at_1se = as.numeric(coef(cv, s = "lambda.1se")))
}

combat <- function() {
  scanner <- rep(1:3, c(12, 7, 5))
  x <- round(matrix(rnorm(24 * 15, scanner, scanner), 24) %*% diag(1:15) + 50, 2)
  list(x = x, scanner = scanner, harmonised = t(ComBat(t(x), scanner)))
}

writeLines(json(list(
  versions = paste("glmnet", packageVersion("glmnet"), "sva", packageVersion("sva")),
  tall = lasso(103, 12), wide = lasso(64, 90), combat = combat()
)), "r.json")
