//! SASL's GSSAPI mechanism (RFC 4752).
//!
//! librdkafka can only be the process's default Kerberos principal, so the wire client is that too.

use anyhow::{Context, Result, ensure};
use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext};
use libgssapi::credential::{Cred, CredUsage};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE};
use twinlog_engine::pipeline::Files;

use super::settings::optional;
use super::{Exchange, Mechanism, Sasl, host_of};

/// The library gets and renews tickets by itself with the keytab in this variable.
const KEYTAB_VARIABLE: &str = "KRB5_CLIENT_KTNAME";
/// Our answer to the broker's offer of security layers: none, since that is the job of TLS.
const NO_LAYER: [u8; 4] = [1, 0, 0, 0];

#[derive(Clone)]
pub struct Kerberos {
    pub service: String,
    pub principal: Option<String>,
}

impl Kerberos {
    pub fn load(sasl: &Sasl, files: &mut Files) -> Result<Self> {
        if let Some(keytab) = optional("sasl.keytab", &sasl.keytab, files)? {
            let is_in_use = std::env::var(KEYTAB_VARIABLE).is_ok_and(|it| it.trim_start_matches("FILE:") == keytab);
            ensure!(is_in_use, "a process has one keytab: start twinlog with {KEYTAB_VARIABLE}={keytab}");
        }
        let service = optional("sasl.service", &sasl.service, files)?.unwrap_or_else(|| "kafka".into());
        Ok(Self { service, principal: optional("sasl.principal", &sasl.principal, files)? })
    }

    pub fn exchange(&self, address: &str) -> Exchange {
        let (kerberos, host) = (self.clone(), host_of(address).to_owned());
        let (mut context, mut is_done) = (None, false);
        let step = move |challenge: Option<&[u8]>| {
            let context = match &mut context {
                Some(context) => context,
                None => context.insert(kerberos.begin(&host)?),
            };
            if !context.is_complete() {
                return Ok(Some(context.step(challenge, None)?.map(|token| token.to_vec()).unwrap_or_default()));
            }
            if std::mem::replace(&mut is_done, true) {
                return Ok(None);
            }
            context.unwrap(challenge.unwrap_or_default())?;
            Ok(Some(context.wrap(false, &NO_LAYER)?.to_vec()))
        };
        let who = self.principal.clone().unwrap_or_else(|| "the default principal".into());
        Exchange { mechanism: Mechanism::Gssapi, who, step: Box::new(step) }
    }

    fn begin(&self, host: &str) -> Result<ClientCtx> {
        let ticket = Cred::acquire(None, None, CredUsage::Initiate, None);
        let ticket = ticket.with_context(|| format!("no ticket; run kinit, or set {KEYTAB_VARIABLE}"))?;
        let holder = ticket.name()?.to_string();
        let is_meant = |meant: &String| holder == *meant || holder.starts_with(&format!("{meant}@"));
        ensure!(self.principal.as_ref().is_none_or(is_meant), "the process's ticket is for {holder}");
        let broker = Name::new(format!("{}@{host}", self.service).as_bytes(), Some(GSS_NT_HOSTBASED_SERVICE))?;
        let flags = CtxFlags::GSS_C_MUTUAL_FLAG | CtxFlags::GSS_C_SEQUENCE_FLAG | CtxFlags::GSS_C_INTEG_FLAG;
        Ok(ClientCtx::new(Some(ticket), broker, flags, Some(GSS_MECH_KRB5)))
    }
}
