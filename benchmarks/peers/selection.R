# Usage: Rscript selection.R bms TABLE ITERATIONS, which prints the inclusion probabilities; or step TABLE.
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[2])
predictors <- setdiff(names(table), "y")
set.seed(1)
if (arguments[1] == "bms") {
  iterations <- as.numeric(arguments[3])
  fit <- BMS::bms(table[c("y", predictors)], burn = iterations / 10, iter = iterations, g = "UIP",
                  mprior = "random", start.value = 0, nmodel = 0, user.int = FALSE)
  cat(coef(fit, order.by.pip = FALSE)[, "PIP"])
} else {
  empty <- glm(y ~ 1, binomial(), table)
  chosen <- step(empty, reformulate(predictors), direction = "forward", k = log(nrow(table)), trace = 0)
  cat(attr(terms(chosen), "term.labels"))
}
