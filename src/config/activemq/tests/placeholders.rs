//! Where placeholders get their values, and which may go without.

use super::{assert_notes, assert_refused, broker, loaded, notes};
use crate::config::{Defines, Verdict, load};

/// The broker's name, which is `${a}-${b}-${c}`.
fn name(configurer: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("activemq.xml");
    let text = format!("<beans>{configurer}<broker brokerName='${{a}}-${{b}}-${{c}}'/></beans>");
    std::fs::write(&file, text).unwrap();
    let properties =
        "\u{feff}a=file\r\n# comment\r\nb : fil\u{e9}\r\nc = ${d}\r\nd=fi\\\r\n  le\r\n";
    std::fs::write(directory.path().join("site.properties"), properties).unwrap();
    let defines = Defines::new([("a", "define")]).with_environment([("B", "environment")]);
    load(&file, &defines).unwrap().config.name
}

#[test]
fn a_properties_file_ranks_as_its_configurer_says() {
    let bean = |more: &str| {
        format!(
            "<bean class='org.springframework.beans.factory.config.PropertyPlaceholderConfigurer'>{more}
             <property name='locations'><list><value>file:${{activemq.conf}}/site.properties</value>
             <value>classpath:absent.properties</value></list></property></bean>"
        )
    };
    assert_eq!(name(&bean("")), "define-fil\u{e9}-file");
    let mode =
        "<property name='systemPropertiesModeName' value='SYSTEM_PROPERTIES_MODE_OVERRIDE'/>";
    assert_eq!(name(&bean(mode)), "define-environment-file");
    let short = "<property-placeholder location='classpath:site.properties'/>";
    assert_eq!(name(short), "define-environment-file");
    let inline = "<bean class='PropertyPlaceholderConfigurer'><property name='properties'>
        <props><prop key='c'>inline</prop></props></property></bean>";
    assert_eq!(name(inline), "define-environment-inline");
}

#[test]
fn only_a_value_that_is_used_needs_its_placeholders() {
    assert_refused(
        &broker("brokerName='${not.set}'", ""),
        1,
        "-D not.set=VALUE",
    );
    let unused = broker(
        "",
        "<managementContext><managementContext\nconnectorPort='${not.set}'/></managementContext>",
    );
    let note = notes(&unused).pop().unwrap();
    assert_eq!((note.line, note.verdict), (3, Verdict::NotNeeded));
    assert!(note.text.contains("`${not.set}` has no value"), "{note}");
}

#[test]
fn a_name_that_only_spring_could_work_out_is_the_default() {
    let text = broker("brokerName='#{host.name}'", "");
    assert_eq!(loaded(&text).config.name, "freshmq");
    assert_notes(&text, &[(1, "Spring expression")]);
}
