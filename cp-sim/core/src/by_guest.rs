//! A map from guests, in the order of their ids. Paging looks one up several times for each page.

use crate::GuestId;
use std::ops::Index;

pub(crate) struct ByGuest<T> {
    /// Ids are small numbers. The last entry is in use.
    entries: Vec<Option<Box<T>>>,
    len: usize,
}

impl<T> Default for ByGuest<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            len: 0,
        }
    }
}

impl<T> ByGuest<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn get(&self, id: &GuestId) -> Option<&T> {
        self.entries.get(id.0 as usize)?.as_deref()
    }

    pub fn get_mut(&mut self, id: &GuestId) -> Option<&mut T> {
        self.entries.get_mut(id.0 as usize)?.as_deref_mut()
    }

    pub fn insert(&mut self, id: GuestId, value: T) {
        let place = id.0 as usize;
        if self.entries.len() <= place {
            self.entries.resize_with(place + 1, || None);
        }
        self.len += usize::from(self.entries[place].replace(Box::new(value)).is_none());
    }

    pub fn remove(&mut self, id: &GuestId) {
        let removed = self.entries.get_mut(id.0 as usize).and_then(Option::take);
        self.len -= usize::from(removed.is_some());
        while self.entries.pop_if(|last| last.is_none()).is_some() {}
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (GuestId, &T)> {
        self.iter_from(GuestId(0))
    }

    pub fn iter_from(&self, first: GuestId) -> impl DoubleEndedIterator<Item = (GuestId, &T)> {
        let entries = self.entries.iter().enumerate().skip(first.0 as usize);
        entries.filter_map(|(id, entry)| Some((GuestId(id as u32), entry.as_deref()?)))
    }

    pub fn iter_mut_from(&mut self, first: GuestId) -> impl Iterator<Item = (GuestId, &mut T)> {
        let entries = self.entries.iter_mut().enumerate().skip(first.0 as usize);
        entries.filter_map(|(id, entry)| Some((GuestId(id as u32), entry.as_deref_mut()?)))
    }

    pub fn keys(&self) -> impl Iterator<Item = GuestId> {
        self.iter().map(|(id, _)| id)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().flatten().map(Box::as_ref)
    }
}

impl<T> Index<&GuestId> for ByGuest<T> {
    type Output = T;

    fn index(&self, id: &GuestId) -> &T {
        self.get(id).expect("the guest is logged on")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guests_come_in_order_whatever_gaps_they_leave() {
        let mut map = ByGuest::default();
        for id in [7, 2, 9, 4, 2] {
            map.insert(GuestId(id), id * 10);
        }
        for id in [9, 4, 4, 100] {
            map.remove(&GuestId(id));
        }
        assert_eq!(map.len(), 2);
        assert_eq!(Vec::from_iter(map.keys()), [GuestId(2), GuestId(7)]);
        assert_eq!(
            Vec::from_iter(map.iter_from(GuestId(3))),
            [(GuestId(7), &70)]
        );
        assert_eq!(map.get(&GuestId(9)), None);
    }
}
