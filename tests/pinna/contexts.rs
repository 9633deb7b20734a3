//! Tests that provoke, on a real GPU, the ways in which CUDA programs die.
#![allow(unsafe_code)]

use std::ptr::null_mut;

use cudarc::driver::{result, sys};
use pinna::{Backend, Event, Input, Locator, PipelineOptions, Session, Source};

use crate::program::Sandbox;
use crate::scene::{Scene, options, preset};

/// The sources at the end of a second with one talker, given as one block of many batches.
fn listen(locator: &mut Locator, mut meanwhile: impl FnMut()) -> Vec<Source> {
    let (scene, mut last) =
        (Scene::around(&preset("respeaker-4mic-hat"), 1.0).talker(40.0, 10.0, 0.0..1.0), Vec::new());
    let report = |estimate: pinna::Estimate| {
        meanwhile();
        last = estimate.sources.to_vec();
    };
    locator.process(&scene.samples, report).unwrap();
    assert_eq!(last.len(), 1);
    last
}

fn locator() -> Locator {
    Locator::new(&preset("respeaker-4mic-hat"), 16000, 4, &options(Backend::Cuda)).unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_locators_work_on_other_threads_and_side_by_side() {
    let alone = listen(&mut locator(), || ());
    let threads =
        [locator(), locator()].map(|mut moved| std::thread::spawn(move || listen(&mut moved, || ())));
    assert!(threads.into_iter().all(|thread| thread.join().unwrap() == alone));
    assert_eq!(result::ctx::get_current().unwrap(), None);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_work_leaves_another_librarys_context_current_also_in_the_callback() {
    let (mut early, mut foreign) = (locator(), null_mut());
    // SAFETY: the driver has been initialised by the locator.
    unsafe { sys::cuCtxCreate_v2(&mut foreign, 0, result::device::get(0).unwrap()) }.result().unwrap();
    let is_foreign = || assert_eq!(result::ctx::get_current().unwrap(), Some(foreign));
    let mut late = locator();
    assert_eq!(listen(&mut early, is_foreign), listen(&mut late, is_foreign));
    drop(late);
    is_foreign();
    // SAFETY: it was made above, and nothing else uses it.
    unsafe { sys::cuCtxDestroy_v2(foreign) }.result().unwrap();
    listen(&mut early, || ());
}

/// Spoils the primary context, as a bug in any other CUDA code of the process would.
fn write_wildly() {
    const KERNEL: &std::ffi::CStr = c".version 6.5\n.target sm_50\n.address_size 64\n\
        .visible .entry wild() { .reg .b64 %a; mov.u64 %a, 8; st.global.u64 [%a], %a; ret; }";
    // SAFETY: the context is made current first. The kernel writes to no memory of ours; it faults.
    unsafe {
        result::ctx::set_current(result::primary_ctx::retain(result::device::get(0).unwrap()).unwrap())
            .unwrap();
        let module = result::module::load_data(KERNEL.as_ptr().cast()).unwrap();
        let wild = result::module::get_function(module, c"wild".into()).unwrap();
        result::launch_kernel(wild, (1, 1, 1), (1, 1, 1), 0, null_mut(), &mut []).unwrap();
        assert!(result::ctx::synchronize().is_err());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_fault_is_told_at_its_hop_and_survived_only_with_auto() {
    // A fault spoils the context for the whole process, so the test runs in a child.
    let Ok(backend) = std::env::var("PINNA_TEST_FAULT") else {
        let again =
            |backend| Sandbox::new().run_test_again("gpu_fault_is_told", ("PINNA_TEST_FAULT", backend));
        return ["auto", "cuda"].into_iter().for_each(again);
    };
    let sandbox = Sandbox::new().with("demo.flac", include_bytes!("../../assets/demo/scene.flac"));
    let mut settings = PipelineOptions::default();
    settings.locate = options(if backend == "auto" { Backend::Auto } else { Backend::Cuda });
    settings.locate.batch_hops = 32;
    let input = Input::recording(sandbox.path("demo.flac")).unwrap();
    let mut session = Session::new(input, &preset("respeaker-4mic-hat"), &settings).unwrap();
    // The third batch begins at 3.1 s, when two talkers sound.
    for hop in 0..64 {
        session.next_hop().unwrap();
        (hop == 40).then(write_wildly);
    }
    if backend == "cuda" {
        assert!(session.next_hop().unwrap_err().to_string().contains("ILLEGAL_ADDRESS"));
        let last = session.pipeline_mut().finish();
        assert!(
            last.time_s() == 3.136 && matches!(last.events()[0], Event::GpuFault { survived: false, .. }),
            "{last:?}"
        );
        return;
    }
    let mut faults_s = Vec::new();
    while let Some(hop) = session.next_hop().unwrap() {
        faults_s.extend(
            hop.events().iter().filter(|event| matches!(event, Event::GpuFault { .. })).map(|_| hop.time_s()),
        );
        for (place, azimuth_deg) in [60.0, 170.0].into_iter().enumerate().filter(|_| hop.time_s() < 4.4) {
            let source = hop.sources()[place];
            assert!(
                source.id == place as u64 + 1 && (source.azimuth_deg.unwrap() - azimuth_deg).abs() < 4.0,
                "{hop:?}"
            );
        }
    }
    assert!(faults_s == [3.136] && session.pipeline().backend() == Backend::Cpu, "{faults_s:?}");
}
