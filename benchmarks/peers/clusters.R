# Usage: Rscript clusters.R search|labels TABLE.csv. Mclust's default search; `labels` prints its clusters.
suppressMessages(library(mclust))
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[2])
set.seed(1)
if (arguments[1] == "search") {
  print(summary(mclustBIC(table, verbose = FALSE)))
} else {
  cat(Mclust(table, verbose = FALSE)$classification, "\n")
}
