//! The X display's number and cookie, chosen once for as long as screend runs.

use crate::display::AUTH_NAME;
use anyhow::{Context, anyhow};
use ring::rand::{SecureRandom, SystemRandom};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use std::{
    fs::{self, Permissions},
    io,
    os::{
        fd::OwnedFd,
        unix::{fs::PermissionsExt, net::UnixStream},
    },
    path::{Path, PathBuf},
};

/// X clients look nowhere else.
const SOCKETS: &str = "/tmp/.X11-unix";

pub struct Address {
    pub number: u32,
    pub cookie: [u8; 16],
    /// The display's abstract socket, bound but not listening. It reserves the number, and clients
    /// try it first, so no other container of the pod may get it and pose as the display.
    _claim: OwnedFd,
}

impl Address {
    pub fn claim(authority: &Path) -> anyhow::Result<Self> {
        if fs::create_dir(SOCKETS).is_ok() {
            fs::set_permissions(SOCKETS, Permissions::from_mode(0o1777))?;
        }
        let mut cookie = [0; 16];
        (SystemRandom::new().fill(&mut cookie)).map_err(|_| anyhow!("no source of randomness"))?;
        fs::write(authority, authority_entry(&cookie))?;
        let free = (1..1000).find_map(|number| {
            let address = Self {
                number,
                cookie,
                _claim: reserve(&socket(number)).ok()?,
            };
            let unused = UnixStream::connect(address.socket()).is_err();
            (unused && address.clear().is_ok()).then_some(address)
        });
        free.context("every X display number is in use")
    }

    pub fn name(&self) -> String {
        format!(":{}", self.number)
    }

    pub fn socket(&self) -> PathBuf {
        socket(self.number)
    }

    /// Removes what a killed X server left. Its lock names a process id that may be in use again.
    pub fn clear(&self) -> io::Result<()> {
        let lock = PathBuf::from(format!("/tmp/.X{}-lock", self.number));
        [lock, self.socket()]
            .iter()
            .try_for_each(|file| match fs::remove_file(file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            })
    }
}

fn socket(number: u32) -> PathBuf {
    Path::new(SOCKETS).join(format!("X{number}"))
}

fn reserve(path: &Path) -> io::Result<OwnedFd> {
    let (family, kind) = (AddressFamily::UNIX, SocketType::STREAM);
    let socket = rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC, None)?;
    let name = SocketAddrUnix::new_abstract_name(path.as_os_str().as_encoded_bytes())?;
    rustix::net::bind(&socket, &name)?;
    Ok(socket)
}

/// An Xauthority entry for any host and any display.
fn authority_entry(cookie: &[u8]) -> Vec<u8> {
    let mut entry = vec![0xff, 0xff];
    for field in [&[], &[], AUTH_NAME, cookie] {
        entry.extend((field.len() as u16).to_be_bytes());
        entry.extend(field);
    }
    entry
}
