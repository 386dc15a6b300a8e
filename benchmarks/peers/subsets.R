# Reversible jump over a regression's predictors, with NIMBLE. It is not charged for compiling or warm-up.
# Usage: Rscript subsets.R normal|sums|logistic TABLE.csv SECONDS
# Its last line holds its version, the CPU seconds used, and the size of each kept subset.
arguments <- commandArgs(trailingOnly = TRUE)
form <- arguments[1]
suppressPackageStartupMessages(library(nimble))
nimbleOptions(verbose = FALSE)
table <- read.csv(arguments[2])
x <- as.matrix(table[names(table) != "y"])
y <- table$y
count <- ncol(x)

# The columns are centred, so these sums are sufficient, and no move touches the rows.
dsums <- nimbleFunction(run = function(x = double(0), level = double(0), beta = double(1), precision = double(0),
                                       gram = double(2), cross = double(1), squares = double(0), rows = double(0),
                                       log = integer(0, default = 0)) {
  returnType(double(0))
  residual <- squares + rows * (x - level)^2
  for (j in 1:length(beta)) {
    if (beta[j] != 0) residual <- residual + beta[j] * (inprod(gram[, j], beta) - 2 * cross[j])
  }
  return(0.5 * rows * log(precision) - 0.5 * precision * residual)
})

code <- nimbleCode({
  level ~ dnorm(0, sd = 10)
  if (form != "logistic") precision ~ dgamma(1, rate = 0.01)
  for (j in 1:count) beta[j] ~ dnorm(0, sd = spread)
  if (form == "sums") {
    average ~ dsums(level, beta[1:count], precision, gram[1:count, 1:count], cross[1:count], squares, rows)
  } else {
    for (j in 1:count) {
      included[j] ~ dbern(0.5)
      used[j] <- included[j] * beta[j]
    }
    if (form == "normal") {
      line[1:rows] <- level + (x[1:rows, 1:count] %*% used[1:count])[, 1]
      for (i in 1:rows) y[i] ~ dnorm(line[i], precision)
    } else {
      chance[1:rows] <- expit(level + (x[1:rows, 1:count] %*% used[1:count])[, 1])
      for (i in 1:rows) y[i] ~ dbern(chance[i])
    }
  }
})

full <- summary(glm(y ~ x, family = if (form == "logistic") binomial else gaussian))$coefficients
constants <- list(count = count, rows = nrow(x), spread = if (form == "logistic") 10 else 0.25)
data <- list(x = x, y = y)
if (form == "sums") {
  data <- list(gram = crossprod(x), cross = drop(y %*% x), squares = sum((y - mean(y))^2), average = mean(y))
}
starts <- list(level = full[1, 1], precision = 1 / var(y), beta = unname(full[-1, 1]), included = rep(1, count))
model <- nimbleModel(code, constants, data, starts)
# Sweeps on the sums are so quick that keeping each would fill the memory.
configuration <- configureMCMC(model, monitors = "beta", thin = if (form == "sums") 5 else 1,
                               useConjugacy = FALSE, print = FALSE)
# Births from the full model's estimates mix better than births about 0: twice as well on pima.
births <- list(mean = unname(full[-1, 1]), scale = unname(full[-1, 2]))
each <- model$expandNodeNames
if (form == "sums") {
  configureRJ(configuration, each("beta"), priorProb = 0.5, control = births)
} else {
  configureRJ(configuration, each("beta"), indicatorNodes = each("included"), control = births)
}
chain <- compileNimble(model, chain = buildMCMC(configuration))$chain

set.seed(1)
timed <- function(sweeps) sum(system.time(chain$run(sweeps, reset = FALSE, resetMV = TRUE, progressBar = FALSE))[1:2])
chain$run(5000, progressBar = FALSE)
seconds <- timed(round(10000 * as.numeric(arguments[3]) / timed(10000)))
cat(as.character(packageVersion("nimble")), seconds, rowSums(as.matrix(chain$mvSamples) != 0), "\n")
