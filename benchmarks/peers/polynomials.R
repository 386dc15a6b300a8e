# Polynomials of degree 0 to 3 under the g-prior, compared by DIC, WAIC and LOO, with JAGS.
# Usage: Rscript polynomials.R TABLE.csv
suppressPackageStartupMessages(library(rjags))
table <- read.csv(commandArgs(trailingOnly = TRUE))
y <- table$y
n <- length(y)

# On orthonormal columns every update is conjugate and the draws are nearly independent.
# JAGS has no improper priors, so very wide ones stand in for the flat ones.
columns <- cbind(1, poly(table$x, 3))
code <- "model {
  precision ~ dgamma(1e-6, 1e-6)
  beta[1] ~ dnorm(0, 1e-8)
  for (j in 2:count) { beta[j] ~ dnorm(0, precision / n) }
  for (i in 1:n) { y[i] ~ dnorm(inprod(x[i, ], beta), precision) }
}"

criteria <- function(degree) {
  x <- columns[, 1:(degree + 1), drop = FALSE]
  starts <- lapply(1:4, function(chain) list(precision = 1, .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
  model <- jags.model(textConnection(code), list(x = x, y = y, n = n, count = ncol(x)), starts,
                      n.chains = 4, n.adapt = 0, quiet = TRUE)
  update(model, 100, progress.bar = "none")
  draws <- jags.samples(model, c("beta", "precision"), 1000, progress.bar = "none")
  means <- x %*% matrix(draws$beta, ncol(x))
  sds <- 1 / sqrt(c(draws$precision))
  pointwise <- t(matrix(dnorm(y, means, rep(sds, each = n), log = TRUE), n))
  at_mean <- sum(dnorm(y, rowMeans(means), exp(mean(log(sds))), log = TRUE))
  c(degree = degree, dic = 2 * at_mean - 4 * mean(rowSums(pointwise)),
    waic = loo::waic(pointwise)$estimates["waic", 1],
    elpd_loo = loo::loo(pointwise, r_eff = 1)$estimates["elpd_loo", 1])
}

found <- as.data.frame(t(sapply(0:3, criteria)))
cat(sprintf("JAGS %s with loo %s\n", jags.version(), packageVersion("loo")))
print(found, row.names = FALSE)
