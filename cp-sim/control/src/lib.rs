//! CP as the outside sees it. Sizes are in 4 KiB pages unless a name says otherwise.

mod clients;
mod definition;
mod model;
mod protocol;
mod sample;
mod settings;
mod system;

pub use clients::*;
pub use definition::*;
pub use model::*;
pub use protocol::*;
pub use sample::*;
pub use settings::*;
pub use system::*;
