# Writes matrices.txt from R's model.matrix on a simulated table. Run in this folder: Rscript make.R
formulas <- c(
  "y ~ 1", "y ~ x + z", "y ~ x - 1", "y ~ 0 + x + 1", "y ~ .", "y ~ . - k - t", "y ~ a", "y ~ 0 + a + b",
  "y ~ a*b", "y ~ a*x", "y ~ a:x", "y ~ x + a:x", "y ~ a*b*x - a:b:x", "y ~ a*b - a", "y ~ 0 + a:b",
  "y ~ a/b", "y ~ 0 + a/x", "y ~ (a + b)/x", "y ~ b/(x + z)", "y ~ (a + b):x", "y ~ b*t/x",
  "y ~ (x + z + b)^2", "y ~ (x + z + b)^3", "y ~ (x + z + b)**2 - x:z", "y ~ (x*z)^2", "y ~ (. - a - k)^2",
  "y ~ t", "y ~ 0 + t", "y ~ 0 + t/x", "y ~ t:x", "y ~ t*b", "y ~ 0 + I(t)", "y ~ I(t*x)", "y ~ 0 + I(!t)",
  "y ~ I(z > 0)", "y ~ 0 + I(z > 0)", "y ~ I(z > 0):x", "y ~ 0 + I(a == 'q')/x", "y ~ 0 + I(1*(z > 0))",
  "y ~ I((x > 4)*(x - 4))", "y ~ 0 + I(z > 0 & x > 3)", "y ~ I(z > 0 | x > 6 & t)", "y ~ I(!z > 0 & x > 3)",
  "y ~ I(a == 'p' | a == 'r' | z > 2)", "y ~ 0 + factor(z > 0)",
  "y ~ factor(k)", "y ~ 0 + as.factor(k)", "y ~ k + factor(k):z", "y ~ relevel(factor(a), 'r')*x",
  "y ~ relevel(as.factor(k), ref = '10')",
  "y ~ poly(x, 3)", "y ~ b*poly(x, degree = 2)", "y ~ poly(x, 2, raw = TRUE)", "y ~ scale(x)",
  "y ~ log(x) + sqrt(x) + abs(z)", "y ~ I(-x^2 + 2^-1 - 6/x/2)", "y ~ sin(pi*x/7)", "y ~ z + offset(log(x))",
  "y ~ bs(x)", "y ~ bs(x, 5)", "y ~ b*ns(x, df = 3)", "y ~ ns(log(x), 1)", "y ~ ns(z, knots = c(0.5, -0.5))",
  "y ~ 0 + bs(x, df = 4, degree = 2, intercept = TRUE)", "y ~ 0 + ns(x, 4, intercept = TRUE)",
  "y ~ bs(x, 4, Boundary.knots = c(1.5, 7.5))", "y ~ ns(x, 3, Boundary.knots = c(3, 6))", "y ~ ns(I(z*(z > 0)), 4)",
  # R gives these a redundant column.
  "y ~ a:b", "y ~ 0 + x + x:b",
  # R leaves a level out of these.
  "y ~ x:z + x:a", "y ~ x:a + a:b"
)
library(splines)
table <- read.csv("table.csv")
sink("matrices.txt")
for (text in formulas) {
  matrix <- model.matrix(as.formula(text), table)
  cat(text, "\n", sep = "")
  for (name in colnames(matrix)) {
    cat("  ", name, " = ", paste(signif(zapsmall(matrix[, name]), 7), collapse = " "), "\n", sep = "")
  }
}
sink()
