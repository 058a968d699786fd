//! Decodes one page of a list as it arrives, so that its text is never held whole.

use memchr::memmem;
use serde::{Deserialize, de::DeserializeOwned};

use crate::api::Version;

/// How many objects a page has. As in client-go, so the API server is sized for it.
pub(crate) const PAGE: u32 = 500;
/// As the API server writes it. With any other layout, the page is decoded at its end.
const ITEMS: &[u8] = b"\"items\":[";
/// An item that is cut short is decoded again later, so decode only when several have come.
const LEAST: usize = 128 << 10;

#[derive(Deserialize)]
pub(crate) struct Page<T> {
    pub(crate) metadata: Version,
    pub(crate) items: Option<Vec<T>>,
}

pub(crate) struct PageReader<T> {
    /// The page so far, with `items` cut out of it.
    text: Vec<u8>,
    items: Vec<T>,
    /// How long `text` must be before it is looked at again.
    due: usize,
}

impl<T: DeserializeOwned> PageReader<T> {
    pub(crate) fn new() -> Self {
        Self {
            text: Vec::new(),
            items: Vec::new(),
            due: LEAST,
        }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.text.extend_from_slice(chunk);
        if self.text.len() >= self.due {
            self.cut_out_items();
            self.due = LEAST.max(2 * self.text.len());
        }
    }

    /// Takes each whole item that has a comma after it. The last, or a bad one, is left for the end.
    fn cut_out_items(&mut self) {
        let Some(found) = memmem::find(&self.text, ITEMS) else {
            return;
        };
        let start = found + ITEMS.len();
        let mut end = start;
        loop {
            let rest = &self.text[end..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
            match (values.next(), values.byte_offset()) {
                (Some(Ok(item)), length) if rest.get(length) == Some(&b',') => {
                    self.items.push(item);
                    end += length + 1;
                }
                _ => break,
            }
        }
        self.text.drain(start..end);
    }

    pub(crate) fn finish(mut self) -> serde_json::Result<Page<T>> {
        let Page { metadata, items } = serde_json::from_slice(&self.text)?;
        self.items.extend(items.into_iter().flatten());
        let items = Some(self.items);
        Ok(Page { metadata, items })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(text: &str, chunk: usize) -> (serde_json::Result<Page<Value>>, usize) {
        let (mut reader, mut most) = (PageReader::new(), 0);
        for chunk in text.as_bytes().chunks(chunk) {
            reader.push(chunk);
            most = reader.text.len().max(most);
        }
        (reader.finish(), most)
    }

    #[test]
    fn a_page_reads_the_same_however_it_is_cut_and_laid_out() {
        let item = |n: usize| json!({"n": n, "items": [1, 2], "text": "\"items\":[},".repeat(n)});
        let items: Vec<Value> = (0..400).map(item).collect();
        let (list, metadata) = (
            json!(items),
            json!({"resourceVersion": "7", "continue": "\"items\":["}),
        );
        let built_in = format!(r#"{{"kind":"List","metadata":{metadata},"items":{list}}}"#);
        let custom = json!({"items": list, "metadata": metadata});
        for (text, streams) in [
            (built_in, true),
            (custom.to_string(), true),
            (format!("{custom:#}"), false),
        ] {
            for chunk in [7, 4096, 50_000] {
                let (page, most) = read(&text, chunk);
                let page = page.unwrap();
                assert_eq!(page.items.as_ref(), Some(&items));
                assert_eq!(page.metadata.resource_version, "7");
                assert_eq!(most <= LEAST, streams);
            }
            assert!(read(&text[..text.len() / 2], 4096).0.is_err());
            assert!(read(&text.replacen("100,", "1 00,", 1), 4096).0.is_err());
        }
    }
}
