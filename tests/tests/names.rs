//! Ranks agree on their run's name from the launcher alone, with no folder and no MPI call.

use stagelog_tests::{Host, Job, Mpi};

/// The one name that all ranks found, and the rest of what each printed.
fn launch(job: &Job) -> (String, Vec<String>) {
    let stdout = job.run().stdout;
    let (names, mut places): (Vec<_>, Vec<_>) =
        stdout.lines().map(|line| line.split_once(' ').unwrap()).unzip();
    assert!(names.iter().all(|name| *name == names[0]), "{stdout}");
    places.sort();
    (names[0].to_owned(), places.into_iter().map(String::from).collect())
}

#[test]
fn launches_in_a_row_get_two_names_also_through_a_wrapper_and_on_one_port() {
    for mpi in Mpi::ALL {
        let job = Job::new(mpi, 3, "whoami").in_script(r#""$@"; true"#);
        let job = job.env("MPIEXEC_PORT_RANGE", "29170:29270");
        let (first, second) = (launch(&job), launch(&job));
        assert_ne!(first.0, second.0);
        assert!(first.1.len() == 3 && first.1[2].starts_with("2/3 "), "{first:?}");
    }
}

#[test]
fn hosts_agree_on_the_name() {
    for mpi in Mpi::ALL {
        let job = Job::on_hosts(mpi, [Host::new("ash", 2), Host::new("birch", 1)], "whoami");
        let (first, second) = (launch(&job), launch(&job));
        assert_ne!(first.0, second.0);
        assert_eq!(first.1, ["0/3 ash Some(0)", "1/3 ash Some(1)", "2/3 birch Some(0)"]);
    }
}

#[test]
fn a_host_can_have_settings_of_its_own() {
    for mpi in Mpi::ALL {
        let hosts = ["ash", "birch"].map(|name| Host::new(name, 1).env("STAGELOG_RUN", name));
        let stdout = Job::on_hosts(mpi, hosts, "whoami").run().stdout;
        assert!(stdout.contains("ash 0/2 ash") && stdout.contains("birch 1/2 birch"), "{stdout}");
    }
}

#[test]
fn hydra_gives_the_size_even_with_pmi_port() {
    let (_, places) = launch(&Job::new(Mpi::Mpich, 3, "whoami").launcher_option("-pmi-port"));
    assert!(places.len() == 3 && places[2].starts_with("2/3 "), "{places:?}");
}
