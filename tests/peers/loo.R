# What R's loo and posterior make of the arrays in a JSON file. make_r.py runs this.
suppressMessages(library(loo))
paths <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(paths[1])
arrays <- lapply(given$arrays, aperm, c(2, 1, 3))  # loo wants draws, chains, observations

# Less each observation's maximum, since exp underflows otherwise. No error or diagnostic depends on that.
shifted <- function(ll) sweep(ll, 3, apply(ll, 3, max))

leave_one_out <- function(ll, method, r_eff = 1) {
  fit <- loo(ll, r_eff = r_eff, is_method = method)
  found <- list(elpd = fit$estimates[1, 1], se = fit$estimates[1, 2], p = fit$estimates[2, 1],
                p_se = fit$estimates[2, 2], pointwise = fit$pointwise[, "elpd_loo"])
  if (method != "psis") return(found)
  c(found, list(pareto_k = pareto_k_values(fit), pointwise_ess = fit$diagnostics$n_eff,
                pointwise_mcse = loo(shifted(ll), r_eff = r_eff)$pointwise[, "mcse_elpd_loo"]))
}

of_one <- function(ll) {
  r_eff <- relative_eff(exp(shifted(ll)))
  fit <- waic(ll)
  list(
    waic = list(elpd = fit$estimates[1, 1], se = fit$estimates[1, 2], p = fit$estimates[2, 1],
                waic = fit$estimates[3, 1], pointwise_penalty = fit$pointwise[, "p_waic"]),
    r_eff = r_eff, is = leave_one_out(ll, "sis"), tis = leave_one_out(ll, "tis"),
    psis = leave_one_out(ll, "psis"), psis_r_eff = leave_one_out(ll, "psis", r_eff),
    convergence = lapply(list(rhat = posterior::rhat, ess_bulk = posterior::ess_bulk,
                              ess_tail = posterior::ess_tail), function(f) apply(ll, 3, f))
  )
}

of_several <- function(names) {
  fits <- lapply(arrays[names], loo, r_eff = 1)
  table <- loo_compare(fits)
  order <- match(names, if ("model" %in% colnames(table)) table[, "model"] else rownames(table))
  pointwise <- sapply(fits, function(fit) fit$pointwise[, "elpd_loo"])
  set.seed(1)
  list(elpd_diff = table[order, "elpd_diff"], se_diff = table[order, "se_diff"],
       stacking = c(stacking_weights(pointwise, optim_control = list(reltol = 1e-14))),
       pseudo_bma = c(pseudobma_weights(pointwise, BB = FALSE)),
       pseudo_bma_bootstrap = c(pseudobma_weights(pointwise, BB_n = 1e5)))
}

versions <- lapply(c(loo = "loo", posterior = "posterior"), function(name) format(packageVersion(name)))
found <- suppressWarnings(c(lapply(arrays, of_one), list(compared = of_several(given$compared))))
jsonlite::write_json(c(list(versions = versions), found), paths[2], auto_unbox = TRUE, digits = I(11),
                     na = "string")
