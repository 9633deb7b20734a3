//! The one error type of the crate.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// What went wrong. The message names the thing, the fault and, where there is one, the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An array, a model, a recording or a setting cannot be used as it is.
    #[error("{0}")]
    Input(String),
    /// There is no usable GPU, or it failed.
    #[error("{0}")]
    Gpu(String),
    /// A file, a sound card or the operating system failed while the input was sound.
    #[error("{0}")]
    System(String),
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Says what the message is about, such as the file that it came from.
    pub(crate) fn about(self, subject: impl Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{subject}: {message}")),
            Self::Gpu(message) => Self::Gpu(format!("{subject}: {message}")),
            Self::System(message) => Self::System(format!("{subject}: {message}")),
        }
    }

    /// A file that the user named could not be opened.
    pub(crate) fn opening(path: &Path, error: &io::Error) -> Self {
        let cure = match error.kind() {
            io::ErrorKind::NotFound => "; check the path",
            io::ErrorKind::PermissionDenied => "; check its permissions",
            io::ErrorKind::IsADirectory => "; name a file",
            _ => "",
        };
        Self::Input(format!("cannot open {}: {error}{cure}", path.display()))
    }
}

/// Returns an [`Error::Input`] with this message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error::Error::Input(format!($($message)*)))
    };
}
pub(crate) use refuse;
