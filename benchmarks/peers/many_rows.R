# Maximum likelihood for some formulas. The whole process is timed.
# Usage: Rscript many_rows.R FAMILY TABLE.csv FORMULA...
# Its last line holds each formula's AIC.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[2], stringsAsFactors = TRUE)
fit <- function(text) {
  if (arguments[1] == "gaussian") lm(as.formula(text), table) else glm(as.formula(text), arguments[1], table)
}
cat(sprintf("%.6f", sapply(arguments[-(1:2)], function(text) AIC(fit(text)))), "\n")
