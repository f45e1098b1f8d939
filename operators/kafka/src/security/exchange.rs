//! The client's side of one SASL login, message by message.

use anyhow::{Result, bail};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};

use super::Mechanism;
use super::token::Token;

/// Takes the broker's last message, of which there is none at first. Gives the next to send, or `None` when done.
type Step = dyn FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>> + Send;

pub struct Exchange {
    pub mechanism: Mechanism,
    /// Who is logging in, for errors.
    pub who: String,
    pub step: Box<Step>,
}

impl Exchange {
    pub(super) fn password(mechanism: Mechanism, username: &str, password: &str) -> Result<Self> {
        let client = SASLClient::new(SASLConfig::with_credentials(None, username.into(), password.into())?);
        let mut session = client.start_suggested(&[Mechname::parse(mechanism.name().as_bytes())?])?;
        let mut is_running = true;
        let step = move |challenge: Option<&[u8]>| {
            let mut message = Vec::new();
            if is_running {
                is_running = session.step(challenge, &mut message)?.is_running();
            }
            Ok(Some(message).filter(|message| !message.is_empty()))
        };
        Ok(Self { mechanism, who: username.into(), step: Box::new(step) })
    }

    /// RFC 7628: the broker answers a good token with nothing, and a bad one with its reason.
    pub(super) fn bearer(Token { text, subject, .. }: Token) -> Self {
        let step = move |challenge: Option<&[u8]>| match challenge {
            None => Ok(Some(format!("n,,\x01auth=Bearer {text}\x01\x01").into())),
            Some([]) => Ok(None),
            Some(reason) => bail!("the token was refused: {}", String::from_utf8_lossy(reason)),
        };
        let who = subject.unwrap_or_else(|| "the token's holder".into());
        Self { mechanism: Mechanism::OAuthBearer, who, step: Box::new(step) }
    }
}
