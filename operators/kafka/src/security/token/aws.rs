//! Tokens for Amazon MSK, which takes a request signed with IAM credentials as an OAUTHBEARER token.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use aws_config::Region;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_msk_iam_sasl_signer::{generate_auth_token, generate_auth_token_from_credentials_provider};
use tokio::runtime::Handle;
use twinlog_engine::pipeline::Files;

use super::Token;
use crate::Bootstrap;
use crate::security::settings::{Sasl, optional};

pub struct Signer {
    region: Region,
    uses_default_chain: bool,
}

impl Signer {
    pub fn load(sasl: &Sasl, bootstrap: &Bootstrap, files: &mut Files) -> Result<Self> {
        // As in b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098.
        let in_address = || Some(bootstrap.addresses()[0].split_once(".amazonaws.")?.0.rsplit('.').next()?.to_owned());
        let region = optional("sasl.region", &sasl.region, files)?.or_else(in_address);
        let region = Region::new(region.context("`sasl.region` is missing, and the address names none")?);
        Ok(Self { region, uses_default_chain: sasl.default_chain == Some(true) })
    }

    /// This must be called on one of tokio's blocking threads.
    pub fn sign(&self) -> Result<Token> {
        let (runtime, region) = (Handle::current(), self.region.clone());
        let (text, expires_ms) = if self.uses_default_chain {
            runtime.block_on(generate_auth_token(region)).context("no token from the default AWS credentials")?
        } else {
            let environment = SharedCredentialsProvider::new(EnvironmentVariableCredentialsProvider::new());
            let signed = runtime.block_on(generate_auth_token_from_credentials_provider(region, environment));
            signed.ok().context("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or `sasl.default_chain: true`")?
        };
        Ok(Token { text, subject: None, expires: UNIX_EPOCH + Duration::from_millis(expires_ms.try_into()?) })
    }
}
