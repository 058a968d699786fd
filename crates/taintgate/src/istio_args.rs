//! The flags of Istio's built-in gate, which are istiod's own.

use clap::Args;
use taintgate_gate::{Gate, istio_gate};
use taintgate_model::{object::TaintGate, well_known};

use crate::values::{go_bool, namespace};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Istio")]
pub(crate) struct IstioArgs {
    /// Add Istio's gate, built in and named "istio". A stored gate of that name replaces it
    #[arg(
        long,
        env = "PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS",
        hide_env_values = true
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = go_bool)]
    istio: Option<bool>,
    /// Where that gate looks for pods labelled k8s-app=istio-cni-node
    #[arg(long, visible_alias = "cniNamespace", default_value = "istio-system")]
    #[arg(value_name = "NAMESPACE", value_parser = namespace)]
    cni_namespace: String,
    /// The taint key that Istio's gate lifts
    #[arg(
        long,
        env = "PILOT_NODE_UNTAINT_CONTROLLERS_TAINT_NAME",
        hide_env_values = true
    )]
    #[arg(default_value = well_known::ISTIO_NOT_READY, value_name = "KEY", value_parser = istio_key)]
    istio_taint: String,
}

impl IstioArgs {
    pub(crate) fn gate(&self) -> Option<TaintGate> {
        (self.istio == Some(true)).then(|| istio_gate(&self.cni_namespace, &self.istio_taint))
    }
}

fn istio_key(text: &str) -> Result<String, String> {
    let key = if text.is_empty() {
        well_known::ISTIO_NOT_READY
    } else {
        text
    };
    match Gate::from(&istio_gate("default", key)).policy {
        Ok(_) => Ok(key.into()),
        Err(error) => Err(error.problem.into()),
    }
}
