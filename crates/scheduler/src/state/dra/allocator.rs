//! The structured allocator: the devices that some claims would get on one node.

use smol_str::format_smolstr;
use taintgate_model::{
    Snapshot, Str,
    object::{Attribute, DeviceClaim, DeviceConstraint, ExactRequest},
    taint::Taint,
};

use crate::{
    cel::Match,
    state::dra::inventory::{Inventory, Pool},
};

/// How many devices a search may look at, and how deep it may go.
const MOST_STEPS: usize = 200_000;
const MOST_DEPTH: usize = 400;

/// What comes of a search. Each text is a whole clause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Fits,
    Refused(Str),
    /// The scheduler meets an error, and then gives up on the pod's other nodes too.
    Aborts(Str),
    Unchecked(Str),
}

/// One device for one claim.
#[derive(Clone, Copy)]
pub(crate) struct Pick<'c> {
    pub(crate) claim: usize,
    pub(crate) device: usize,
    pub(crate) request: &'c ExactRequest,
    /// The name of the request that it is an alternative of.
    parent: &'c Str,
}

/// The claims of one pod, and what they are allocated from.
#[derive(Clone, Copy)]
pub(crate) struct Allocator<'c> {
    pub(crate) snapshot: &'c Snapshot,
    pub(crate) inventory: &'c Inventory<'c>,
    /// How many claims have each device, by its id.
    pub(crate) holders: &'c [u32],
    pub(crate) claims: &'c [DeviceClaim],
}

/// A device that a request's selectors do not rule out.
#[derive(Clone, Copy)]
struct Offer {
    device: usize,
    outcome: Match,
}

/// An alternative of a request, and the devices that it could have, in the order in which they are tried.
struct Alternative<'c> {
    request: &'c ExactRequest,
    offers: Vec<Offer>,
}

/// A request: its claim, its name and its alternatives.
type Request<'c> = (usize, &'c Str, Vec<Alternative<'c>>);

struct Search<'s, 'c> {
    allocator: Allocator<'c>,
    requests: &'s [Request<'c>],
    /// The first pool that has a name twice, and the devices that are tried before it.
    invalid: Option<(&'s Pool, Vec<usize>)>,
    picks: Vec<Pick<'c>>,
    steps: usize,
}

impl<'c> Allocator<'c> {
    fn selectors(&self, request: &'c ExactRequest) -> impl Iterator<Item = &'c Str> + use<'c> {
        let class = self.snapshot.device_classes.get(&request.class);
        (class.into_iter().flat_map(|class| &class.spec.selectors)).chain(&request.selectors)
    }

    /// `selectorsMatch`. A selector that says no settles it, even after one that is not understood.
    fn outcome(&self, request: &'c ExactRequest, device: usize) -> Match {
        let mut so_far = Match::Yes;
        for text in self.selectors(request) {
            match (self.inventory.evaluate(text, device), so_far) {
                (Match::Yes, _) => {}
                (Match::No, _) => return Match::No,
                (Match::Fails, Match::Yes) => return Match::Fails,
                _ => so_far = Match::Unknown,
            }
        }
        so_far
    }

    fn devices_of(&self, pool: &Pool) -> impl Iterator<Item = usize> {
        (pool.slices.iter()).flat_map(|slice| self.inventory.slices[*slice].devices.clone())
    }

    /// Whether a pool could make any difference.
    pub(crate) fn minds(&self, pool: &Pool) -> bool {
        let mut requests = self.claims.iter().flat_map(DeviceClaim::alternatives);
        requests.any(|request| {
            pool.is_invalid
                || pool.is_incomplete && request.count.is_none()
                || (self.devices_of(pool)).any(|own| self.outcome(request, own) != Match::No)
        })
    }

    /// `Allocate`, on a node that sees these pools.
    pub(crate) fn allocate(&self, pools: &[&Pool]) -> (Verdict, Vec<Pick<'c>>) {
        let alternative = |request: &'c ExactRequest| {
            let devices = pools.iter().flat_map(|pool| self.devices_of(pool));
            let offers = devices.map(|device| Offer {
                device,
                outcome: self.outcome(request, device),
            });
            let offers = offers.filter(|offer| offer.outcome != Match::No).collect();
            Alternative { request, offers }
        };
        let mut requests: Vec<Request<'c>> = Vec::new();
        for (index, claim) in self.claims.iter().enumerate() {
            requests.extend(claim.requests.iter().map(|own| {
                (
                    index,
                    &own.name,
                    own.alternatives.iter().map(alternative).collect(),
                )
            }));
        }
        let invalid = pools.iter().position(|pool| pool.is_invalid).map(|at| {
            let before = pools[..at].iter().flat_map(|pool| self.devices_of(pool));
            (pools[at], before.collect())
        });
        let mut search = Search {
            allocator: *self,
            requests: &requests,
            invalid,
            picks: Vec::new(),
            steps: 0,
        };
        let doubt = search.doubt();
        let found = search.validate(pools).and_then(|()| search.request(0, 0));
        // What is in doubt was taken to be possible, so a want of devices is certain; but `All` may want fewer.
        let wants_all = || search.alternatives().any(|own| own.request.count.is_none());
        let verdict = match (found, doubt) {
            (Ok(false), doubt) if doubt.is_none() || !wants_all() => {
                Verdict::Refused(search.shortage())
            }
            (_, Some(doubt)) => Verdict::Unchecked(doubt),
            // The scheduler tries pools in any order, and so may or may not come to the invalid one.
            (Ok(_), None) if search.invalid.is_some() && !requests.is_empty() => {
                Verdict::Unchecked("a device pool has two devices of one name".into())
            }
            (Ok(_), None) => Verdict::Fits,
            (Err(verdict), None) => verdict,
        };
        (verdict, search.picks)
    }
}

impl<'s, 'c> Search<'s, 'c> {
    fn alternatives(&self) -> impl Iterator<Item = &'s Alternative<'c>> + use<'s, 'c> {
        self.requests.iter().flat_map(|(.., all)| all)
    }

    /// The first thing that bears on the outcome and is not modelled.
    fn doubt(&self) -> Option<Str> {
        let Allocator {
            inventory, claims, ..
        } = self.allocator;
        let of_offer = |request: &'c ExactRequest, offer: &Offer| {
            let device = inventory.devices[offer.device].device;
            if offer.outcome == Match::Unknown {
                let (text, _) =
                    inventory.first_unmatched(self.allocator.selectors(request), offer.device)?;
                let whose = match request.selectors.contains(text) {
                    true => format!("the request {}", request.name),
                    false => format!("DeviceClass {}", request.class),
                };
                return Some(format_smolstr!(
                    "a selector of {whose} {}",
                    inventory.why_unknown(text)
                ));
            }
            let features = [
                (device.consumes_counters, "shared counters"),
                (
                    device.is_shared || request.has_capacity,
                    "consumable capacity",
                ),
                (device.has_binding_conditions, "binding conditions"),
                (device.access.is_some(), "perDeviceNodeSelection"),
            ];
            let (_, feature) = features.into_iter().find(|(has, _)| *has)?;
            Some(format_smolstr!("devices with {feature} are not modelled"))
        };
        let mut constraints = claims.iter().flat_map(|claim| &claim.constraints);
        if constraints.any(|own| own.match_attribute.is_none()) {
            return Some("of a claim's constraints, only matchAttribute is modelled".into());
        }
        (self.alternatives()).find_map(|own| {
            own.offers
                .iter()
                .find_map(|offer| of_offer(own.request, offer))
        })
    }

    /// `validateDeviceRequest`: the errors that come before any search.
    fn validate(&self, pools: &[&Pool]) -> Result<(), Verdict> {
        for own in self
            .alternatives()
            .filter(|own| own.request.count.is_none())
        {
            if pools
                .iter()
                .any(|pool| pool.is_incomplete || pool.is_invalid)
            {
                return Err(Verdict::Aborts(format_smolstr!(
                    "the request {} is for all devices, and a pool's ResourceSlices are incomplete or invalid",
                    own.request.name
                )));
            }
            (own.offers.iter()).try_for_each(|offer| selector_holds(own.request, offer))?;
        }
        for of_claim in self.requests.chunk_by(|a, b| a.0 == b.0) {
            let least =
                (of_claim.iter()).filter_map(|(.., all)| all.iter().map(Alternative::count).min());
            if least.fold(0, usize::saturating_add) > DeviceClaim::MOST_DEVICES {
                return Err(Verdict::Aborts(
                    "a claim may have no more than 32 devices".into(),
                ));
            }
        }
        Ok(())
    }

    /// `allocateOne`: meets this request and all after it, or leaves the picks as they were.
    fn request(&mut self, index: usize, depth: usize) -> Result<bool, Verdict> {
        let Some((claim, _, alternatives)) = self.requests.get(index) else {
            return Ok(true);
        };
        let so_far = self
            .picks
            .iter()
            .filter(|pick| pick.claim == *claim)
            .count();
        for (rank, own) in alternatives.iter().enumerate() {
            let count = own.count();
            if count == 0 || count > DeviceClaim::MOST_DEVICES - so_far {
                continue;
            }
            // After its first device, Kubernetes 1.34 goes on with the first alternative's rules.
            if rank > 0 && own.request.count.is_none() {
                return Err(Verdict::Unchecked(
                    "allocationMode All is modelled only in the first of firstAvailable".into(),
                ));
            }
            if self.devices(index, own, &own.offers, count, depth + 1)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Picks so many of the offers, and goes on to the next request. Kubernetes tries every order
    /// of them as well, which finds the same devices first.
    fn devices(
        &mut self,
        index: usize,
        own: &Alternative<'c>,
        offers: &[Offer],
        count: usize,
        depth: usize,
    ) -> Result<bool, Verdict> {
        if count == 0 {
            return self.request(index + 1, depth + 1);
        }
        let (&(claim, parent, _), request) = (&self.requests[index], own.request);
        let pick = |offer: &Offer| Pick {
            claim,
            device: offer.device,
            request,
            parent,
        };
        let usable = |offer: &&Offer| {
            self.is_free(&pick(offer)) && self.untolerated(request, offer).is_none()
        };
        let can_abort =
            self.invalid.is_some() || own.offers.iter().any(|own| own.outcome == Match::Fails);
        let is_hopeless = request.count.is_some()
            && !can_abort
            && offers.iter().filter(usable).take(count).count() < count;
        if is_hopeless {
            return Ok(false);
        }
        for (at, offer) in offers.iter().enumerate() {
            self.steps += 1;
            if self.steps > MOST_STEPS || depth > MOST_DEPTH {
                return Err(Verdict::Unchecked(
                    "there are too many ways to allocate its devices to try them all".into(),
                ));
            }
            if (self.invalid.as_ref()).is_some_and(|(_, before)| !before.contains(&offer.device)) {
                break;
            }
            let pick = pick(offer);
            let is_free = self.is_free(&pick);
            if is_free {
                selector_holds(request, offer)?;
            }
            if is_free && self.untolerated(request, offer).is_none() {
                if self.agrees(&pick) {
                    self.picks.push(pick);
                    if self.devices(index, own, &offers[at + 1..], count - 1, depth + 1)? {
                        return Ok(true);
                    }
                    self.picks.pop();
                } else if request.count.is_none() {
                    return Err(Verdict::Aborts(format_smolstr!(
                        "the request {} is for all devices, and they do not meet its claim's matchAttribute",
                        request.name
                    )));
                }
            }
            if request.count.is_none() {
                break;
            }
        }
        match &self.invalid {
            Some((pool, _)) => Err(Verdict::Aborts(format_smolstr!(
                "the device pool {} has two devices of one name",
                self.allocator.inventory.slices[pool.slices[0]]
                    .spec
                    .pool
                    .name
            ))),
            None => Ok(false),
        }
    }

    fn is_held(&self, request: &ExactRequest, device: usize) -> bool {
        let own = &self.allocator.inventory.devices[device];
        !(request.admin_access || own.device.is_shared) && self.allocator.holders[own.id] > 0
    }

    /// Admin access yields only to its own claim.
    fn is_free(&self, pick: &Pick<'_>) -> bool {
        let is_shared = self.allocator.inventory.devices[pick.device]
            .device
            .is_shared;
        let clashes = |other: &Pick<'_>| {
            other.device == pick.device && (!pick.request.admin_access || other.claim == pick.claim)
        };
        is_shared || !self.is_held(pick.request, pick.device) && !self.picks.iter().any(clashes)
    }

    fn untolerated(&self, request: &ExactRequest, offer: &Offer) -> Option<&'c Taint> {
        let mut taints = self.allocator.inventory.devices[offer.device]
            .taints
            .iter()
            .copied();
        taints.find(|taint| {
            taint.effect.blocks_scheduling()
                && !request.tolerations.iter().any(|own| own.tolerates(taint))
        })
    }

    /// `matchAttributeConstraint.add`, for each of the claim's constraints.
    fn agrees(&self, pick: &Pick<'_>) -> bool {
        let Allocator {
            inventory, claims, ..
        } = self.allocator;
        claims[pick.claim].constraints.iter().all(|constraint| {
            let DeviceConstraint {
                requests,
                match_attribute: Some(name),
            } = constraint
            else {
                return true;
            };
            let binds = |own: &&Pick<'_>| {
                own.claim == pick.claim
                    && (requests.is_empty()
                        || requests.contains(own.parent)
                        || requests.contains(&own.request.name))
            };
            let value =
                |own: &Pick<'_>| -> Option<&Attribute> { inventory.attribute(own.device, name) };
            let first = self.picks.iter().find(binds);
            !binds(&pick)
                || value(pick).is_some() && first.is_none_or(|first| value(first) == value(pick))
        })
    }

    /// Why a search has found nothing.
    fn shortage(&self) -> Str {
        let alone = self.requests.iter().find_map(|(.., alternatives)| {
            let all: Option<Vec<Str>> = alternatives
                .iter()
                .map(|own| self.shortage_of(own))
                .collect();
            Some(all?.join(", and ").into())
        });
        let mut constraints = self
            .allocator
            .claims
            .iter()
            .flat_map(|claim| &claim.constraints);
        alone.unwrap_or_else(
            || match constraints.find_map(|own| own.match_attribute.as_ref()) {
                Some(name) => format_smolstr!("too few free devices have the same {name}"),
                None => {
                    "too few devices are free to meet all of the pod's requests together".into()
                }
            },
        )
    }

    fn shortage_of(&self, own: &Alternative<'c>) -> Option<Str> {
        let (ExactRequest { name, class, .. }, count) = (own.request, own.count());
        let free = || (own.offers.iter()).filter(|offer| !self.is_held(own.request, offer.device));
        let taints = || free().filter_map(|offer| self.untolerated(own.request, offer));
        Some(if own.offers.is_empty() {
            format_smolstr!("no device of the class {class} matches the request {name}")
        } else if free().count() < count {
            format_smolstr!(
                "insufficient free devices of the class {class}: the request {name} needs {count}"
            )
        } else if free().count() - taints().count() < count {
            format_smolstr!(
                "the request {name} does not tolerate the device taint {}",
                taints().next()?
            )
        } else {
            return None;
        })
    }
}

impl Alternative<'_> {
    fn count(&self) -> usize {
        self.request.count.unwrap_or(self.offers.len())
    }
}

fn selector_holds(request: &ExactRequest, offer: &Offer) -> Result<(), Verdict> {
    match offer.outcome {
        Match::Fails => Err(Verdict::Aborts(format_smolstr!(
            "a selector of the request {} or of DeviceClass {} reads an attribute or a capacity that a device lacks",
            request.name,
            request.class
        ))),
        _ => Ok(()),
    }
}
