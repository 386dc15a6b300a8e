# Reversible jump over a normal regression's predictors, with NIMBLE.
# Usage: Rscript subsets_nimble.R TABLE.csv SECONDS SIZES.txt. It prints its version and the CPU seconds used.
arguments <- commandArgs(trailingOnly = TRUE)
suppressPackageStartupMessages(library(nimble))
nimbleOptions(verbose = FALSE)
table <- read.csv(arguments[1])
x <- as.matrix(table[names(table) != "y"])
count <- ncol(x)
centred <- table$y - mean(table$y)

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
  precision ~ dgamma(1, rate = 0.01)
  for (j in 1:count) beta[j] ~ dnorm(0, sd = 0.25)
  average ~ dsums(level, beta[1:count], precision, gram[1:count, 1:count], cross[1:count], squares, rows)
})
sums <- list(gram = crossprod(x), cross = drop(centred %*% x), squares = sum(centred^2), rows = nrow(x))
model <- nimbleModel(code, constants = list(count = count), data = c(sums, average = mean(table$y)),
                     inits = list(level = mean(table$y), precision = 1 / var(table$y), beta = rep(0.01, count)))
configuration <- configureMCMC(model, monitors = "beta", thin = 5, print = FALSE)
configureRJ(configuration, "beta", priorProb = 0.5, control = list(mean = 0, scale = 0.1))
chain <- compileNimble(model, chain = buildMCMC(configuration))$chain

set.seed(1)
timed <- function(sweeps) sum(system.time(chain$run(sweeps, reset = FALSE, resetMV = TRUE, progressBar = FALSE))[1:2])
chain$run(5000, progressBar = FALSE)
seconds <- timed(round(20000 * as.numeric(arguments[2]) / timed(20000)))
writeLines(as.character(rowSums(as.matrix(chain$mvSamples) != 0)), arguments[3])
cat(as.character(packageVersion("nimble")), seconds, "\n")
