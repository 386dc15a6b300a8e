data {
  vector[6] x;
  vector[6] y;
}
parameters {
  real a;
  real b;
}
model {
  a ~ normal(0, 5);
  b ~ normal(0, 5);
  y ~ normal(a + b * x, 1);
}
generated quantities {
  vector[6] log_lik;
  for (i in 1:6) log_lik[i] = normal_lpdf(y[i] | a + b * x[i], 1);
  matrix[2, 3] by_site = to_matrix(log_lik, 2, 3, 0);  // the same values, filled row by row
}
