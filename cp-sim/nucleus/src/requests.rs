//! Answers the requests of the control protocol.

use crate::cp::Cp;
use crate::engine::Engine;
use crate::logon::ALL_CLASSES;
use cp_commands::Issuer;
use cp_control::{OPERATOR, Reply, Request};

impl<E: Engine> Cp<E> {
    /// The caller holds a request for a later sample back until its time.
    pub fn reply_to(&mut self, request: Request) -> Reply {
        match request {
            Request::Command { user, text } => {
                let issuer = match user.map(|userid| userid.to_uppercase()) {
                    Some(userid) if userid != OPERATOR => match self.find(&userid) {
                        Some(id) => Issuer::new(&userid, &self.user(id).definition.classes),
                        None => {
                            return Reply::Refused {
                                error: format!("{userid} is not in the directory"),
                            };
                        }
                    },
                    _ => Issuer::new(OPERATOR, ALL_CLASSES),
                };
                return Reply::Command(cp_commands::execute(self, &issuer, &text));
            }
            Request::Sample { census, .. } => {
                return Reply::Sample(Box::new(self.take_sample(|_| census)));
            }
            Request::Maps {
                cells,
                probes,
                numbered,
            } => {
                let maps = self.users.iter().filter_map(|user| {
                    let table = &user.guest()?.area.table;
                    let mut map = table.map(cells.into(), probes);
                    map.numbers = numbered.then(|| table.probed(cells.into()).collect());
                    Some((user.definition.userid.clone(), map))
                });
                return Reply::Maps {
                    maps: maps.collect(),
                };
            }
            Request::Clock(request) => return E::steer_clock(self, request),
            Request::DiskDelay { on } => self.storage.set_disk_delay(on),
            Request::Workload(request) => return E::workload(self, request),
            Request::SavedSystem(request) => return E::saved_system(self, request),
            Request::Shutdown => self.stopping = true,
        }
        Reply::Done {}
    }
}
