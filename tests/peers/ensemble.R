# The averaging of Raftery et al. (2005), by lm, plain EM, uniroot and integrate. make_r.py runs this.
paths <- commandArgs(trailingOnly = TRUE)
table <- read.csv(paths[1], comment.char = "#")
members <- c("global", "regional", "local")
train <- table[1:185, ]
test <- table[186:200, ]

averaged <- function(bias) {
  lines <- sapply(members, function(member) {
    if (bias == "additive") return(c(mean(train$observed - train[[member]]), 1))
    unname(coef(lm(train$observed ~ train[[member]])))
  })
  corrected <- function(rows) t(lines[1, ] + lines[2, ] * t(as.matrix(rows[members])))
  errors <- train$observed - corrected(train)
  weights <- rep(1 / 3, 3)
  sd <- 1
  for (step in 1:5000) {
    shares <- t(weights * t(dnorm(errors, 0, sd)))
    shares <- shares / rowSums(shares)
    weights <- unname(colMeans(shares))
    sd <- sqrt(sum(shares * errors^2) / nrow(train))
  }
  forecast <- function(centres, y) {
    cdf <- Vectorize(function(value) sum(weights * pnorm(value, centres, sd)))
    quantile <- function(p) uniroot(function(value) cdf(value) - p, c(-100, 100), tol = 1e-10)$root
    crps <- integrate(function(value) cdf(value)^2, y - 30, y, rel.tol = 1e-9)$value +
      integrate(function(value) (1 - cdf(value))^2, y, y + 30, rel.tol = 1e-9)$value
    mean <- sum(weights * centres)
    c(mean = mean, sd = sqrt(sd^2 + sum(weights * (centres - mean)^2)), lower = quantile(0.05),
      median = quantile(0.5), upper = quantile(0.95), pit = cdf(y), crps = crps,
      log = log(sum(weights * dnorm(y, centres, sd))))
  }
  forecasts <- function(rows) {
    centres <- corrected(rows)
    data.frame(t(sapply(seq_len(nrow(rows)), function(i) forecast(centres[i, ], rows$observed[i]))))
  }
  old <- forecasts(train)
  new <- forecasts(test)
  raw <- as.matrix(test[members])
  spread <- apply(raw, 1, function(row) mean(abs(outer(row, row, "-"))))
  list(
    whole = list(intercept = unname(lines[1, ]), slope = unname(lines[2, ]), weights = weights, sd = sd,
                 log_likelihood = sum(new$log), crps = mean(new$crps), width = mean(new$upper - new$lower),
                 coverage = mean(new$lower <= test$observed & test$observed <= new$upper),
                 raw_crps = mean(rowMeans(abs(raw - test$observed)) - spread / 2),
                 raw_coverage = mean(apply(raw, 1, min) <= test$observed & test$observed <= apply(raw, 1, max))),
    training = list(log_likelihood = sum(old$log), crps = mean(old$crps)),
    rows = as.list(new[names(new) != "log"])
  )
}
jsonlite::write_json(lapply(c(regression = "regression", additive = "additive"), averaged), paths[2],
                     auto_unbox = TRUE, digits = I(8))
