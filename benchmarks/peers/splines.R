# Usage: Rscript splines.R BASIS METHOD FAMILY TABLE...
# Fits mgcv's smooth of y on x to each table, and prints its mean squared error against the column `truth`.
given <- commandArgs(TRUE)
for (path in given[-(1:3)]) {
  table <- read.csv(path)
  fit <- mgcv::gam(y ~ s(x, bs = given[1]), method = given[2], family = given[3], data = table)
  cat(mean((fitted(fit) - table$truth)^2), "\n")
}
