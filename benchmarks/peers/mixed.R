# Usage: Rscript mixed.R lme4|rstanarm TABLE FAMILY FORMULA...
# lme4 fits each formula by maximum likelihood, and prints the last one's estimates and standard errors.
# rstanarm runs one default chain, and prints its CPU seconds and its worst effective sample size.
given <- commandArgs(TRUE)
table <- read.csv(given[2], stringsAsFactors = TRUE)
family <- switch(given[3], normal = gaussian(), bernoulli = binomial(), poisson = poisson())
formulas <- lapply(given[-(1:3)], as.formula)

if (given[1] == "lme4") {
  for (formula in formulas) {
    fit <- if (given[3] == "normal") lme4::lmer(formula, table, REML = FALSE) else lme4::glmer(formula, table, family)
    message(AIC(fit))
  }
  cat(rbind(lme4::fixef(fit), sqrt(diag(as.matrix(vcov(fit))))), "\n")
} else {
  invisible(loadNamespace("rstanarm"))
  spent <- system.time(fit <- rstanarm::stan_glmer(formulas[[1]], table, family, chains = 1, refresh = 0, seed = 1))
  cat(sum(spent[1:2]), min(apply(as.matrix(fit), 2, posterior::ess_bulk)), "\n")
}
