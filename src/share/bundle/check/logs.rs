//! A bundle's logs, held against their seals, the ledger and one another.

use std::collections::{BTreeMap, HashMap};

use crate::base::text::{count, excerpt};
use crate::log::is_record_name;
use crate::model::Result;
use crate::share::bundle::{Unpacked, references};
use crate::spec::recipe::Recipe;
use crate::verify::call::verify;
use crate::verify::{Check, Claims, Evidence, FolderVerification, VerificationStatus, handoff};

/// Each fault by itself, and what holds or is open in a line for each kind.
pub(crate) fn check(bundle: &Unpacked) -> Result<Vec<Check>> {
    let (store, manifest) = (&bundle.store, &bundle.manifest);
    let fault = |id: &str, claim: &str, why: String| Check::new(format!("{id}: {claim}"), Some(why));
    let mut ledger = FolderVerification::default();
    let entered = ledger.read_ledger(store, None)?;
    let mut faults: Vec<Check> =
        ledger.failures.into_iter().map(|it| fault(&it.id, "it is intact", it.reason)).collect();
    let removed = entered.keys().filter(|id| !manifest.logs.contains(*id) && !manifest.missing.contains(*id));
    faults.extend(removed.map(|id| fault(id, "its log is here", "the ledger has it, and it was removed".into())));

    let mut evidence = Evidence::new(store, manifest.logs.iter());
    let (mut remarks, mut seals, mut named) = (BTreeMap::<_, Vec<&str>>::new(), HashMap::new(), Vec::new());
    let (mut sealed, mut handoffs) = (0, 0);
    for id in &manifest.logs {
        let mut remark = |what: &'static str| remarks.entry(what).or_default().push(id);
        let read = store.recipes.open(&store.path_of(id)).and_then(|call| {
            let verification = verify(&mut evidence, &call, &Claims::new())?;
            let rests_on = if verification.ok { references::of(&call.log)? } else { Vec::new() };
            Ok((call, verification, rests_on))
        });
        let (call, verification, rests_on) = match read {
            Ok(read) => read,
            Err(error) => {
                faults.push(fault(id, "it can be read", error.to_string()));
                continue;
            }
        };
        let header = &call.log.header;
        if header.record.is_some() != is_record_name(id) || !(header.id.is_empty() || header.id == *id) {
            faults.push(fault(id, "it has its own name", format!("it is the log of {}", excerpt(&header.id, 200))));
        }
        match verification.status {
            VerificationStatus::Verified => sealed += 1,
            VerificationStatus::Unsealed => remark("unsealed, so nothing vouches for what they say"),
            _ => {
                let failed = verification.checks.iter().filter(|check| check.failed());
                faults.extend(failed.map(|check| fault(id, &check.claim, check.reason.clone().unwrap_or_default())));
            }
        }
        handoffs += verification.checks.iter().filter(|it| it.ok == Some(true) && handoff::is_one(it)).count();
        if call.log.seal.is_some() && !entered.contains_key(id) {
            remark("not in the ledger of the folder that they were bundled from");
        }
        if header.playback.is_some() {
            remark("played back, so their CLI did not run");
        }
        // A CLI whose spec has no recipe is judged by the empty one, which is not packed.
        let packed = bundle.recipe_digests.get(&header.element).cloned().unwrap_or_else(|| Recipe::default().digest());
        if header.recipe_digest.as_ref().is_some_and(|then| *then != packed) {
            remark("sealed with another recipe than the one that reads them here");
        }
        named.extend(rests_on.into_iter().map(|reference| (id, reference)));
        seals.insert(id, call.log.seal);
    }
    for (by, reference) in named {
        let why = match seals.get(&reference.id) {
            Some(seal) if reference.seal.is_some() && *seal != reference.seal => "it had another seal then",
            None if !manifest.missing.contains(&reference.id) && !manifest.logs.contains(&reference.id) => {
                "it was removed"
            }
            _ => continue,
        };
        faults.push(fault(by, &format!("{}, which it names, is here", excerpt(&reference.id, 200)), why.into()));
    }

    let mut checks = faults;
    if checks.is_empty() {
        let none = (sealed == 0).then(|| "none has a seal".to_owned());
        checks.push(Check::new(format!("{sealed} of its {} are sealed and intact", count(seals.len(), "log")), none));
        checks.extend((handoffs > 0).then(|| {
            Check::new(format!("each step got what the calls before it gave ({})", count(handoffs, "hand-off")), None)
        }));
    }
    if manifest.ledger_altered {
        let why = "it was altered after the task began, so a call may have been hidden";
        checks.push(Check::open("the ledger of the folder that it was bundled from", why));
    }
    if !manifest.missing.is_empty() {
        let what = "gone from the folder before it was bundled, or altered, and may belong to the task";
        remarks.insert(what, manifest.missing.iter().map(String::as_str).collect());
    }
    let note = |(what, ids): (_, Vec<_>)| Check::open(format!("logs that are {what}"), excerpt(&ids.join(", "), 600));
    checks.extend(remarks.into_iter().map(note));
    Ok(checks)
}
