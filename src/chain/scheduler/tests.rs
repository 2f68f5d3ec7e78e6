use super::*;

const PASSED: Ending = Ending::Passed { size: 0 };
const FAILED: Ending = Ending::Failed { may_retry: true };

fn at(item: usize, attempt: u32) -> Instance {
    Instance { unit: 0, item, attempt }
}

/// A chain of one step that has been opened, and what is to be done first.
fn one_step(
    items: usize,
    tries: u32,
    pick: Option<Pick>,
    favourite: Option<usize>,
    jobs: usize,
) -> (Scheduler, Vec<Action>) {
    let mut scheduler = Scheduler::new(vec![Shape { needs: BTreeSet::new(), tries, pick }], jobs);
    assert_eq!(scheduler.on(Event::Begin), [Action::Open(0)]);
    let actions = scheduler.on(Event::Opened { unit: 0, items, favourite });
    (scheduler, actions)
}

#[test]
fn an_item_is_tried_again_before_the_next_starts() {
    let (mut scheduler, first) = one_step(2, 2, None, None, 1);
    assert_eq!(first, [Action::Run(at(0, 1))]);
    assert_eq!(scheduler.on(Event::Ended(at(0, 1), FAILED)), [Action::Run(at(0, 2))]);
    assert_eq!(scheduler.on(Event::Ended(at(0, 2), FAILED)), [Action::Run(at(1, 1))]);
    let refused = Ending::Failed { may_retry: false };
    assert_eq!(scheduler.on(Event::Ended(at(1, 1), refused)), [Action::Close { unit: 0, picked: None }]);
}

#[test]
fn the_first_to_pass_cancels_the_rest() {
    let (mut scheduler, _) = one_step(3, 2, Some(Pick::First), None, 2);
    assert_eq!(scheduler.on(Event::Ended(at(1, 1), PASSED)), [Action::Cancel(at(0, 1))]);
    assert_eq!(scheduler.on(Event::Ended(at(0, 1), PASSED)), [Action::Close { unit: 0, picked: Some(1) }]);
}

#[test]
fn the_others_run_only_if_the_favourite_fails() {
    let (mut scheduler, first) = one_step(3, 1, Some(Pick::First), Some(1), 8);
    assert_eq!(first, [Action::Run(at(1, 1))]);
    assert_eq!(scheduler.on(Event::Ended(at(1, 1), FAILED)), [Action::Run(at(0, 1)), Action::Run(at(2, 1))]);
}

#[test]
fn the_smallest_is_picked_only_if_all_have_finished() {
    for (last, picked) in
        [(Ending::Passed { size: 3 }, Some(0)), (Ending::Passed { size: 2 }, Some(0)), (Ending::CutShort, None)]
    {
        let (mut scheduler, _) = one_step(3, 1, Some(Pick::Smallest), None, 8);
        scheduler.on(Event::Ended(at(1, 1), Ending::Passed { size: 5 }));
        scheduler.on(Event::Ended(at(0, 1), Ending::Passed { size: 2 }));
        assert_eq!(scheduler.on(Event::Ended(at(2, 1), last)), [Action::Close { unit: 0, picked }]);
    }
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

#[test]
fn in_any_order_of_events_each_unit_closes_once_and_within_the_jobs() {
    for seed in 0..2000 {
        let mut random = Dice(seed);
        let shape = |unit: usize| Shape {
            needs: (0..unit).filter(|_| random.below(3) == 0).collect(),
            tries: 1 + random.below(3) as u32,
            pick: [None, Some(Pick::First), Some(Pick::Smallest)][random.below(3)],
        };
        let shapes: Vec<Shape> = (0..6).map(shape).collect();
        let jobs = 1 + random.below(3);
        let mut scheduler = Scheduler::new(shapes.clone(), jobs);
        let (mut pending, mut closed, mut started, mut is_stopped) =
            (vec![Event::Begin], BTreeMap::new(), BTreeSet::new(), false);
        while !pending.is_empty() {
            let is_begun = pending != [Event::Begin];
            let event = if is_begun && random.below(40) == 0 {
                Event::Stop
            } else {
                pending.swap_remove(random.below(pending.len()))
            };
            match event {
                Event::Closed { unit, lets_others_run } => {
                    assert_eq!(closed.insert(unit, lets_others_run), None, "seed {seed}")
                }
                Event::Stop => is_stopped = true,
                _ => {}
            }
            for action in scheduler.on(event) {
                pending.push(match action {
                    Action::Open(unit) => {
                        assert!(!is_stopped && shapes[unit].needs.iter().all(|needed| closed[needed]), "seed {seed}");
                        Event::Opened {
                            unit,
                            items: random.below(4),
                            favourite: (random.below(2) == 0).then(|| random.below(4)),
                        }
                    }
                    Action::Run(instance) => {
                        assert!(
                            !is_stopped && started.insert(instance) && instance.attempt <= shapes[instance.unit].tries,
                            "seed {seed}"
                        );
                        Event::Ended(instance, [PASSED, FAILED, FAILED, Ending::CutShort][random.below(4)])
                    }
                    Action::Cancel(_) => continue,
                    Action::Close { unit, .. } => Event::Closed { unit, lets_others_run: random.below(4) > 0 },
                    Action::Skip { unit, .. } => Event::Closed { unit, lets_others_run: false },
                });
            }
            assert!(pending.iter().filter(|event| matches!(event, Event::Ended(..))).count() <= jobs, "seed {seed}");
        }
        assert_eq!(closed.len(), shapes.len(), "seed {seed}");
    }
}
