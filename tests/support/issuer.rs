//! An OAuth issuer on loopback, over HTTPS. Its tokens are unsigned JWTs, which Kafka's default validator takes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use openssl::ssl::{SslAcceptor, SslMethod};
use serde_json::{Value, json};

use super::{CA, SECRET, now_ms};

pub struct Issuer {
    /// The `sasl` settings of its one client.
    pub sasl: Value,
    issued: Arc<AtomicUsize>,
}

/// How every token here begins, so that a search finds any.
pub const TOKEN_START: &str = "eyJhbGciOiJub25lIn0.";

pub fn token(subject: &str, life: Duration) -> String {
    let claims = json!({ "sub": subject, "exp": (now_ms() as f64 / 1000.0) + life.as_secs_f64() });
    format!("{TOKEN_START}{}.", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
}

impl Issuer {
    /// The client's id is also the subject of its tokens.
    pub fn start(client: &str, life: Duration) -> Self {
        let own = CA.issue("127.0.0.1").unwrap();
        let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
        acceptor.set_certificate(&own.chain[0]).and_then(|()| acceptor.set_private_key(&own.key)).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let sasl = json!({
            "mechanism": "OAUTHBEARER", "token_url": format!("https://{}/token", listener.local_addr().unwrap()),
            "client_id": client, "client_secret": SECRET, "scope": "kafka mirror", "token_ca": CA.0.chain_pem().unwrap(),
        });
        let server = Server { acceptor: acceptor.build(), client: client.into(), life, issued: Arc::default() };
        let issued = server.issued.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(server.answer(socket))));
        Self { sasl, issued }
    }

    pub fn tokens_issued(&self) -> usize {
        self.issued.load(Ordering::Relaxed)
    }
}

struct Server {
    acceptor: SslAcceptor,
    client: String,
    life: Duration,
    issued: Arc<AtomicUsize>,
}

impl Server {
    fn answer(&self, socket: TcpStream) -> Result<()> {
        let mut stream = BufReader::new(self.acceptor.accept(socket)?);
        let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let headers = || head.iter().filter_map(|line| line.split_once(": "));
        let header = |name| headers().find(|(key, _)| key.eq_ignore_ascii_case(name)).unwrap_or_default().1;
        let mut form = vec![0; header("content-length").parse()?];
        stream.read_exact(&mut form)?;

        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{SECRET}", self.client)));
        let form = String::from_utf8(form)?.replace("%20", "+");
        let (status, body) = if header("authorization") != login {
            ("401 Unauthorized", json!({ "error": "invalid_client", "error_description": format!("not {SECRET}") }))
        } else if form != "grant_type=client_credentials&scope=kafka+mirror" {
            ("400 Bad Request", json!({ "error": "invalid_request" }))
        } else {
            self.issued.fetch_add(1, Ordering::Relaxed);
            ("200 OK", json!({ "access_token": token(&self.client, self.life), "token_type": "Bearer" }))
        };
        let length = body.to_string().len();
        let response = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}");
        Ok(stream.get_mut().write_all(response.as_bytes())?)
    }
}
